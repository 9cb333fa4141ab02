import t from 'tap';
import { node } from '../../support/index.js';

async function loadedBy(subpath) {
  const hook = `export function load(url, context, next) { process._rawDebug(url); return next(url, context); }`;
  const program = `
    (await import('node:module')).register(${JSON.stringify(`data:text/javascript,${hook}`)});
    await import('${subpath}');`;
  return (await node(['--no-warnings', '--input-type=module', '-e', program])).stderr.split('\n');
}

for (const subpath of ['overtree/a2a', 'overtree/workflow']) {
  t.test(`${subpath} loads no dependency but p-timeout, and of agents only their contract`, async (t) => {
    const loaded = await loadedBy(subpath);
    const packages = loaded.filter((url) => url.includes('/node_modules/'));
    const ofAgents = loaded.flatMap((url) => url.split('dist/src/agents/').slice(1));
    t.strictSame(packages, [import.meta.resolve('p-timeout')]);
    t.strictSame(ofAgents.sort(), ['brand.js', 'contract.js', 'models/model.js']);
  });
}
