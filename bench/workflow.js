// Time and memory of a workflow against the number of its items: node bench/workflow.js [SMALL LARGE]
// Each figure is the median of three runs, each in a fresh process. It fails if either grows faster than the items.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createSupervisor, defineTask } from 'overtree';
import { loadWorkflow } from 'overtree/workflow';
import { median } from './support/measure.js';

const RUNS = 3;
/** Room for noise, far below the tenfold that a quadratic cost would show at the default sizes. */
const TOLERANCE = 1.25;

const inputs = { files: { type: 'array' } };
const append = (value) => ({ type: 'state_update', path: 'results', operation: 'append', value });

// In both, every item reads from the list of all items, which is where a quadratic cost would hide.
const LOADS = {
  parallel_foreach: {
    sub_agent_tasks: {
      check: {
        description: 'Measures one file',
        inputs: { ...inputs, index: { type: 'number' } },
        state_schema: { computed: { long: { from: 'this.size', transform: 'input > 12' } } },
        steps: [{ type: 'task', task: 'measure', input: '{{ inputs.files[inputs.index] }}', store: 'size' }],
      },
    },
    steps: [
      {
        type: 'parallel_foreach',
        items: 'inputs.files',
        sub_agent_task: 'check',
        inputs: { files: '{{ inputs.files }}', index: '{{ loop.index }}' },
        store: 'results',
      },
    ],
  },
  foreach: {
    default_state: { results: [] },
    steps: [
      {
        type: 'foreach',
        items: 'inputs.files',
        steps: [append('{{ this.results.length + 1 }}: {{ inputs.files[loop.index].toUpperCase() }}')],
      },
    ],
  },
};

async function measure(file, count) {
  const workflow = await loadWorkflow(file, {
    tasks: [defineTask({ name: 'measure', run: (name) => name.length })],
  });
  const sup = await createSupervisor({ logger: false });
  const files = (length) => ({ files: Array.from({ length }, (_, index) => `src/file-${index}.js`) });
  await sup.run(workflow, files(200));

  const began = performance.now();
  const { results } = await sup.run(workflow, files(count));
  const ms = performance.now() - began;
  await sup.stop();
  if (results.length !== count || results.some((result) => result.error)) throw new Error('An item failed.');
  globalThis.gc();
  const heapMb = process.memoryUsage().heapUsed / 2 ** 20;
  return { ms, peakMb: process.resourceUsage().maxRSS / 1024, heapMb, items: results.length };
}

function medians(file, count) {
  const args = ['--expose-gc', import.meta.filename, '--measure', file, String(count)];
  const runs = Array.from({ length: RUNS }, () => JSON.parse(execFileSync(process.execPath, args)));
  const of = (key) => median(runs.map((run) => run[key]));
  return { ms: of('ms'), peakMb: of('peakMb'), heapMb: of('heapMb') };
}

function compare(folder, small, large) {
  for (const [name, load] of Object.entries(LOADS)) {
    const file = join(folder, `${name}.json`);
    writeFileSync(file, JSON.stringify({ name, inputs, ...load }));
    const [few, many] = [small, large].map((count) => {
      const { ms, peakMb, heapMb } = medians(file, count);
      const memory = `peak ${peakMb.toFixed(0)} MB, heap afterwards ${heapMb.toFixed(1)} MB`;
      console.log(
        `${name}, ${count} items: ${ms.toFixed(0)} ms (${((ms / count) * 1000).toFixed(0)} µs each), ${memory}`,
      );
      return { ms, peakMb, heapMb };
    });
    const growth = Object.keys(few).map((key) => many[key] / few[key]);
    const [time, peak, heap] = growth.map((ratio) => `${ratio.toFixed(1)}×`);
    console.log(
      `  ${large / small}× the items: ${time} the time, ${peak} the peak memory, ${heap} the heap\n`,
    );
    if (growth.some((ratio) => ratio > (large / small) * TOLERANCE)) process.exitCode = 1;
  }
}

const args = process.argv.slice(2);
if (args[0] === '--measure') {
  console.log(JSON.stringify(await measure(args[1], Number(args[2]))));
} else {
  const folder = mkdtempSync(join(tmpdir(), 'overtree-bench-'));
  try {
    compare(folder, Number(args[0] ?? 1000), Number(args[1] ?? 10_000));
  } finally {
    rmSync(folder, { recursive: true });
  }
}
