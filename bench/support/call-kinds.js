// One kind of tiny call in a process of its own. It measures when asked.
import { Worker } from 'node:worker_threads';
import { adder, parent } from './call-tasks.js';
import { keepInFlight } from './in-flight.js';
import tasks from './overtree-tasks.js';
import { openPool } from './pools.js';

const { sup } = await openPool('overtree', 'thread');
const measuring = (add) => (order) => keepInFlight(order, add);
const withOptions = (options) => measuring((input) => sup.run(tasks.add, input, options()));
const bare = measuring((input) => sup.run(tasks.add, input));

/** Each gives the function that takes one measurement. */
const KINDS = {
  bare: () => bare,

  options() {
    const { signal } = new AbortController();
    let requests = 0;
    return withOptions(() => ({ signal, deadline: '30s', metadata: { requestId: `request-${++requests}` } }));
  },

  ownSignal() {
    let requests = 0;
    return withOptions(() => ({
      signal: new AbortController().signal,
      deadline: '30s',
      metadata: { requestId: `request-${++requests}` },
    }));
  },

  retry: () => withOptions(() => ({ retry: { attempts: 3 } })),

  /** Every span is sampled and recorded, and none is exported. */
  async tracer() {
    const { NodeTracerProvider } = await import('@opentelemetry/sdk-trace-node');
    new NodeTracerProvider().register();
    return bare;
  },

  child: () => (order) => sup.run(parent, order),

  async actor() {
    await sup.startChild({ id: 'adder', actor: adder });
    const actor = sup.actor('adder');
    return measuring((input) => actor.add(input));
  },

  async comlink() {
    const { wrap } = await import('comlink');
    const { default: nodeEndpoint } = await import('comlink/dist/esm/node-adapter.mjs');
    const remote = wrap(nodeEndpoint(new Worker(new URL('comlink-worker.js', import.meta.url))));
    return measuring((input) => remote.add(input));
  },
};

const measure = await KINDS[process.argv[2]]();
process.on('message', async (order) =>
  order === 'close' ? process.exit() : process.send(await measure(order)),
);
process.send('ready');
