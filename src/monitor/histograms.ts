/** The histograms of `/metrics`. They are written here, as prom-client fills a histogram only one observation at a time. */
import type { Histogram, histogramsOf } from '../extension.js';
import { pace } from '../shared/pace.js';
import { OTHERS } from './restarts.js';

/** A task's two histograms are more than twice as many series as all its other metrics, so fewer tasks get their own. */
const MOST_TASKS = 200;

const METRICS = [
  ['wait', 'overtree_task_wait_duration_seconds', 'Time that calls waited for their first attempt.'],
  ['run', 'overtree_task_run_duration_seconds', 'Time that attempts ran.'],
] as const;

export type Histograms = NonNullable<ReturnType<typeof histogramsOf>>;

/** The text of each of the two metrics. */
export async function histogramTexts(histograms: Histograms, supervisor: string): Promise<string[]> {
  const limits = [...histograms.bounds.map((ms) => String(toSeconds(ms))), '+Inf'];
  const texts: string[] = [];
  for (const [kind, name, help] of METRICS) {
    const lines = [`# HELP ${name} ${help}`, `# TYPE ${name} histogram`];
    for (const [task, { counts, sumMs }] of byLabel(histograms, kind)) {
      await pace();
      const labels = `task=${quote(task)},supervisor=${quote(supervisor)}`;
      let total = 0;
      for (const [index, limit] of limits.entries()) {
        total += counts[index]!;
        lines.push(`${name}_bucket{${labels},le="${limit}"} ${total}`);
      }
      lines.push(`${name}_sum{${labels}} ${toSeconds(sumMs)}`, `${name}_count{${labels}} ${total}`);
    }
    texts.push(lines.join('\n'));
  }
  return texts;
}

/** Names come in the order of their first calls, so a task keeps its label, and no count ever falls. */
function byLabel({ byName }: Histograms, kind: 'wait' | 'run'): Map<string, Histogram> {
  const labelled = new Map<string, Histogram>();
  for (const [task, { [kind]: histogram }] of byName) {
    const label = labelled.size < MOST_TASKS ? task : OTHERS;
    const earlier = labelled.get(label);
    labelled.set(label, {
      counts: histogram.counts.map((count, index) => count + (earlier?.counts[index] ?? 0)),
      sumMs: histogram.sumMs + (earlier?.sumMs ?? 0),
    });
  }
  return labelled;
}

/** Without the noise of binary fractions, which would become part of a bucket's label. */
function toSeconds(ms: number): number {
  return Number((ms / 1000).toPrecision(15));
}

function quote(label: string): string {
  return `"${label.replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n')}"`;
}
