import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import t from 'tap';
import { node, ROOT } from './support/index.js';
import { heard, wasAsked } from './support/stacks.js';
import { typeErrors } from './support/typescript.js';

const pages = [
  'README.md',
  'CONTRIBUTING.md',
  ...readdirSync(join(ROOT, 'docs')).map((file) => `docs/${file}`),
]
  .filter((page) => page.endsWith('.md'))
  .map((page) => ({ page, text: readFileSync(join(ROOT, page), 'utf8') }));

// Inside the package, so that a sample can import it by name.
mkdirSync(join(ROOT, 'tmp'), { recursive: true });
const scratch = mkdtempSync(join(ROOT, 'tmp/samples-'));
t.teardown(() => rmSync(scratch, { recursive: true }));

t.test('every TypeScript sample compiles', async (t) => {
  const files = pages.flatMap(({ page, text }) =>
    [...text.matchAll(/^```ts\n([^]*?)^```/gm)].map(([, code], index) => {
      const file = join(
        scratch,
        basename(page),
        /^\/\/ ([\w.-]+\.ts)\n/.exec(code)?.[1] ?? `sample-${index + 1}.ts`,
      );
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, code);
      return file;
    }),
  );
  t.ok(files.length > 10);
  t.strictSame(typeErrors(files), []);
});

t.test('a sample that is followed by its output prints that', async (t) => {
  const SAMPLE = /^```ts\n\/\/ (\S+)\n(?:(?!```).*\n)*```\n(?:(?!```|#).*\n)*```text\n([^]*?)^```/gm;
  const samples = pages.flatMap(({ page, text }) =>
    [...text.matchAll(SAMPLE)].map((match) => [page, ...match.slice(1)]),
  );
  for (const guide of [
    'getting-started',
    'errors',
    'slow-tasks',
    'frameworks',
    'overload',
    'deploying',
    'operating',
    'streams',
    'keys',
    'keyed-actors',
    'journal',
  ])
    t.ok(
      samples.some(([page]) => page === `docs/${guide}.md`),
      guide,
    );
  for (const [page, file, printed] of samples) {
    const cwd = join(scratch, basename(page));
    const { code, stdout, stderr } = await heard(() => node(['--import', 'tsx', file], { cwd }), wasAsked);
    t.strictSame([code, stdout.replaceAll(cwd, '/app')], [0, printed], `${page}: ${file}`, { stderr });
  }
});

t.test("the testing guide's tests pass", async (t) => {
  const args = ['node_modules/vitest/vitest.mjs', 'run', '--no-cache', '--dir', join(scratch, 'testing.md')];
  t.match(await node(args, { env: { ...process.env, NO_COLOR: '1' } }), { code: 0, stdout: /3 passed/ });
});

t.test("the chat route answers the AI SDK's transport", async (t) => {
  const route = join(scratch, 'ai-sdk.md/chat.ts');
  const { stdout, stderr } = await node([
    '--import',
    'tsx',
    'test/fixtures/agents/strict/chat-route.js',
    route,
  ]);
  t.equal(stdout, 'I see 1 owl.\nThe assistant could not answer.\n', 'with its text, and then its failure', {
    stderr,
  });
});

t.test('every link leads to a file, and to a heading that it has', async (t) => {
  const slug = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .trim()
      .replaceAll(' ', '-');
  const broken = pages.flatMap(({ page, text }) =>
    [...text.matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)/g)].flatMap(([link, path, anchor]) => {
      const target = join(ROOT, path ? join(dirname(page), path) : page);
      const found =
        existsSync(target) &&
        (!anchor ||
          readFileSync(target, 'utf8')
            .match(/^#+ .*/gm)
            .map(slug)
            .includes(anchor));
      return found ? [] : [`${page}: ${link}`];
    }),
  );
  t.strictSame(broken, []);
});

t.test('every error code in the source is in the docs', async (t) => {
  const sources = ['src', 'workers', 'supervisor'].flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true }).flatMap((file) =>
      file.endsWith('.ts') ? readFileSync(join(ROOT, folder, file), 'utf8') : [],
    ),
  );
  const codes = new Set(
    [...sources.join().matchAll(/(?:SupervisorError|super)\(\s*'(ERR_\w+)'/g)].map(([, code]) => code),
  );
  t.ok(codes.size > 15);
  t.strictSame(
    [...codes].filter((code) => !pages.some(({ text }) => text.includes(code))),
    [],
  );
});
