import t from 'tap';
import { application, EXPECTED, NEWER, NODES, startServer } from './support.js';

const TYPES = ['typescript@5.9.3', '@types/node@20'];

for (const version of ['5.4.5', '7.1.2']) {
  t.test(
    `TypeScript ${version} finds the types of every subpath from CommonJS, and checks them in full`,
    async (t) => {
      const app = await application(t, ['shared', 'typescript', 'subpath-types'], {
        packages: [`typescript@${version}`, '@types/node@20'],
      });
      for (const [module, target] of Object.entries({ commonjs: 'es2020', node16: 'es2022' })) {
        await app.run(`tsc --declaration --module ${module} --target ${target}`);
        t.equal((await app.run('node dist/main.js')).stdout, EXPECTED, module);
      }
    },
  );
}

t.test('tasks load under ts-node', async (t) => {
  const app = await application(t, ['shared', 'typescript'], { packages: [...TYPES, 'ts-node@10.9.2'] });
  for (const node of NODES) {
    for (const command of ['ts-node', 'node -r ts-node/register/transpile-only'])
      t.equal((await app.on(node).run(`${command} src/main.ts`)).stdout, EXPECTED, `${command} on ${node}`);
  }
});

t.test("what Node's own type stripping cannot load names the fix, which works", NEWER, async (t) => {
  const app = await application(t, ['bundled'], NEWER);
  app.write(
    'main.js',
    `import { createSupervisor, importTask } from 'overtree';
    const sup = await createSupervisor({ logger: false });
    for (const name of ['extensionless', 'alias', 'rates'])
      console.log(await sup.run(importTask(new URL('src/' + name + '.ts', import.meta.url), { export: 'rate' })).catch((error) => error.message));`,
  );
  app.write('src/extensionless.ts', `export { rate } from './rates';`);
  app.write('src/alias.ts', `export { rate } from '@/rates';`);
  t.match((await app.run('node main.js')).stdout, /^(.*Run "npm install tsx".*\n){3}$/);
  await app.install('tsx@4');
  t.equal((await app.run('node main.js')).stdout, '2\n2\n2\n');
});

for (const [version, options] of [
  ['11.2.14', {}],
  ['12.6.3', NEWER],
]) {
  t.test(`NestJS ${version}, built with tsc`, options, async (t) => {
    const nest = ['core', 'common', 'platform-express'].map((name) => `@nestjs/${name}@${version}`);
    const app = await application(t, ['typescript', 'nest'], {
      packages: [...nest, 'reflect-metadata@0.2', 'rxjs@7', ...TYPES],
      node: options.node,
    });
    await app.run('tsc --module nodenext --skipLibCheck');
    const { child, url, closed } = await startServer(t, app, ['dist/main.js']);
    const [onThread, inProcess, status] = await (await fetch(url)).json();
    t.strictSame(onThread, { total: 20, pid: child.pid, isMainThread: false });
    t.strictSame([inProcess.total, inProcess.pid === child.pid, status], [20, false, 'timeout']);
    child.kill();
    t.match((await closed).stdout, /\nstopped\n$/);
  });
}
