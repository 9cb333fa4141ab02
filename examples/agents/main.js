// A lead agent asks two specialists at once. One of them calls a tool that never returns, and recovers.
//
//   node examples/agents/main.js
//   MODEL_URL=http://localhost:11434/v1 MODEL_NAME=qwen3 node examples/agents/main.js   (and MODEL_API_KEY)
import { stripVTControlCharacters } from 'node:util';
import { createSupervisor } from 'overtree';
import { partialResult } from 'overtree/agents';
import { scriptedServer } from './scripted-server.js';
import { lead } from './team.js';

function script({ tools, turn, results }) {
  if (tools.includes('list_dependencies')) {
    return turn === 0
      ? [['list_dependencies', {}]]
      : `It has ${Object.keys(JSON.parse(results[0])).length} run-time dependencies.`;
  }
  if (tools.includes('search')) {
    if (turn === 0) return [['search', { pattern: '^(.*.*)*@@$' }]];
    return turn === 1
      ? [['search', { pattern: '^export ' }]]
      : `Its supervision tree has ${results[1]} exports.`;
  }
  if (turn === 0) {
    return [
      ['auditor', { query: 'What does it depend on?' }],
      ['reader', { query: 'How much does it export?' }],
    ];
  }
  return [
    ['emit_value', { name: 'findings', value: results }],
    ['emit_value', { name: 'verdict', value: 'Small enough to read.' }],
  ];
}

const { MODEL_URL, MODEL_NAME } = process.env;
if (MODEL_URL && !MODEL_NAME) throw new Error('Set MODEL_NAME too: the name of a model on that server.');
const local = MODEL_URL ? undefined : await scriptedServer(script);
console.log(
  local
    ? 'Using a scripted local server, not a model. Set MODEL_URL and MODEL_NAME to use a real one.\n'
    : `Using model ${MODEL_NAME} at ${new URL(MODEL_URL).host}.\n`,
);

const sup = await createSupervisor({ logger: false });
const vars = {
  audience: 'a new maintainer',
  modelUrl: MODEL_URL || local.url,
  modelName: MODEL_NAME || 'scripted',
};
const run = sup.spawn(lead, {
  query: 'Review this project: its dependencies, and the size of its API.',
  vars,
});
process.once('SIGINT', () => run.cancel('Ctrl-C'));

// What a model writes is text, not commands for the terminal.
const oneLine = (text) =>
  stripVTControlCharacters(text)
    .replace(/\p{Cc}+/gu, ' ')
    .slice(0, 90);

for await (const { name, data, execution } of run.events()) {
  if (name !== 'agent.tool') continue;
  const what =
    data.phase === 'start'
      ? `→ ${data.tool} ${JSON.stringify(data.input)}`
      : `← ${data.tool}: ${data.result}`;
  console.log(`${'  '.repeat(execution.depth)}${execution.name} ${oneLine(what)}`);
}

const { value, error } = await run.outcome;
if (error) {
  console.error(`\n${error.message}`);
  process.exitCode = 1;
}
const { outputs, turns, usage } = value ?? partialResult(error) ?? {};
console.log('', { outputs, turns, usage });

await sup.stop();
local?.close();
