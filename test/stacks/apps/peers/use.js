// node use.js PART JSON: uses one subpath, and prints what came of it. It has to end by itself.
import { createSupervisor, defineTask } from 'overtree';
import { remoteAgent, serveAgent } from 'overtree/a2a';
import { redisPool, serveQueue } from 'overtree/cluster';
import { postgresJournal, sqliteJournal } from 'overtree/journal';
import { serveMonitor } from 'overtree/monitor';
import { loadWorkflow } from 'overtree/workflow';
import { resume } from './resume.cjs';
import { add, adder, inProcess, mcpAgent, onThread, price, spin } from './tasks.js';

process.env.HOST_PID = process.pid;
const supervisors = [];
async function start(options) {
  supervisors.push(await createSupervisor({ logger: false, ...options }));
  return supervisors.at(-1);
}

const inEachPlace = async (sup, options) => [
  await sup.run(onThread, null, options),
  await sup.run(inProcess, null, options),
  await sup.run(spin, null, options).catch(({ code }) => code),
];

const PARTS = {
  core: async () => inEachPlace(await start()),

  async cluster({ url }) {
    await serveQueue(await start(), { url, queue: 'jobs', tasks: [onThread, inProcess, spin] });
    return inEachPlace(await start({ pools: { far: redisPool({ url, queue: 'jobs' }) } }), { pool: 'far' });
  },

  /** It kills the test's Redis, and stops before the node has noticed. */
  async outage({ url, pid }) {
    await serveQueue(await start(), { url, queue: 'jobs', tasks: [onThread] });
    process.kill(pid, 'SIGKILL');
    return 'stopped';
  },

  async agent(vars) {
    const sup = await start();
    const answers = [];
    for (const isolation of ['inline', 'thread']) {
      const { text, usage } = await sup.run(adder, { query: 'add', vars }, { isolation });
      const cut = await sup.run(adder, { query: 'cut', vars }, { isolation }).catch(({ reason }) => reason);
      answers.push({ text, usage, cut });
    }
    return answers;
  },

  async mcp({ servers, ...vars }) {
    const sup = await start();
    const ask = async (server) => (await sup.run(mcpAgent(server), { query: 'math_double', vars })).text;
    return Promise.all(servers.map(ask));
  },

  journal(at) {
    const open = (tasks) => (at.url ? postgresJournal : sqliteJournal)({ ...at, tasks });
    return resume({ createSupervisor, defineTask }, open, price);
  },

  async metrics() {
    const sup = await start();
    await sup.run(add, { a: 1, b: 2 });
    const monitor = await serveMonitor(sup, { port: 0 });
    const response = await fetch(`${monitor.url}/metrics`);
    const text = await response.text();
    await monitor.close();
    return { status: response.status, text };
  },

  async workflow() {
    const flow = await loadWorkflow('flow.yaml', { tasks: [add] });
    return (await (await start()).run(flow, { numbers: [1, 2] })).sums.map(({ value }) => value.sum);
  },

  async serve(vars) {
    const { url } = await serveAgent(await start(), adder, { port: 0, vars });
    return PARTS.call({ url });
  },

  async call({ url }) {
    const far = remoteAgent({ name: 'far', description: 'Adds', url });
    return (await (await start()).run(far, { query: 'add' })).text;
  },
};

const [part, options = '{}'] = process.argv.slice(2);
const result = await PARTS[part](JSON.parse(options)).catch(({ code, message }) => ({ code, message }));
for (const sup of supervisors.reverse()) await sup.stop();
console.log(JSON.stringify(result));
