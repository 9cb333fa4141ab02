import { threadId } from 'node:worker_threads';
import { defineTask } from 'overtree';
import { anthropic, defineAgent, mcpTools, openaiCompatible } from 'overtree/agents';
import { z } from 'zod-4';

const module = import.meta.url;
const place = () =>
  threadId > 0 ? 'thread' : process.pid === Number(process.env.HOST_PID) ? 'host' : 'process';

export const onThread = defineTask({ name: 'onThread', module, isolation: 'thread', run: place });
export const inProcess = defineTask({ name: 'inProcess', module, isolation: 'process', run: place });

export const price = defineTask({
  name: 'price',
  module,
  run: (amount) => ({ total: 2 * amount, pid: process.pid }),
});

export const spin = defineTask({
  name: 'spin',
  module,
  timeout: '200ms',
  run() {
    for (;;);
  },
});

export const add = defineTask({
  name: 'add',
  description: 'Adds two numbers',
  module,
  input: z.object({ a: z.number(), b: z.number() }),
  run: ({ a, b }) => a + b,
});

const PROVIDERS = { anthropic, openaiCompatible };
const model = ({ vars }) =>
  PROVIDERS[vars.provider]({ baseURL: vars.url, apiKey: 'test-key', model: 'mock' });

export const adder = defineAgent({ name: 'adder', description: 'Adds', module, model, tools: [add] });

export const mcpAgent = (server) => defineAgent({ name: 'mcp', model, tools: [mcpTools(server)] });
