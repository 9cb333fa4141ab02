// node dispatchers.js JSON: calls a model and a remote agent in each way that another undici can be put to use.
import { createSupervisor } from 'overtree';
import { remoteAgent } from 'overtree/a2a';
import { defineAgent, openaiCompatible } from 'overtree/agents';

const { undici, how, proxy, model, a2a } = JSON.parse(process.argv[2]);
const { MockAgent, ProxyAgent, setGlobalDispatcher } = await import(undici);

const dispatcher = how === 'option' ? new ProxyAgent(proxy) : undefined;
if (how === 'global') setGlobalDispatcher(new ProxyAgent(proxy));
if (how === 'environment') Object.assign(process.env, { http_proxy: proxy, no_proxy: '', NO_PROXY: '' });
if (how === 'mock') {
  const mock = new MockAgent();
  const chunk = { choices: [{ delta: { content: 'mocked' }, finish_reason: 'stop' }] };
  const { origin, pathname } = new URL(`${model}/chat/completions`);
  mock
    .get(origin)
    .intercept({ method: 'POST', path: pathname })
    .reply(200, `data: ${JSON.stringify(chunk)}\n\n`);
  setGlobalDispatcher(mock);
}

const sup = await createSupervisor({ logger: false });
const tasks = [
  defineAgent({ name: 'near', model: openaiCompatible({ baseURL: model, model: 'mock', dispatcher }) }),
  remoteAgent({ name: 'far', description: 'Repeats', url: a2a, dispatcher }),
];
for (const task of tasks) console.log((await sup.run(task, { query: 'hello' })).text);
await sup.stop();
