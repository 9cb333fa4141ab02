import { readFileSync } from 'node:fs';
import t from 'tap';
import { loadWorkflow } from 'overtree/workflow';
import { lint } from '../../fixtures/workflow/tasks.js';
import { failure, start, tempDir } from '../../support/index.js';
import { fixture, load, problems, refused, run, save, set } from './support.js';

const options = { tasks: [lint] };
const read = (name) => readFileSync(fixture(name), 'utf8');
const withState = (text) => `name: flow\nsteps: []\ndefault_state:\n${text}\n`;

const ENCODINGS = {
  'UTF-8': (text) => text,
  'a BOM': (text) => `\ufeff${text}`,
  CRLF: (text) => text.replaceAll('\n', '\r\n'),
  CR: (text) => text.replaceAll('\n', '\r'),
  'UTF-16LE and CRLF': (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le'),
  'UTF-16BE': (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
  'UTF-16LE with no BOM': (text) => Buffer.from(text, 'utf16le'),
};

t.test(
  'a BOM, CRLF, UTF-16, comments, anchors, JSON and non-ASCII text give the same result as a clean file',
  async (t) => {
    const sup = await start(t, { serial: true });
    const expected = {
      results: [{ index: 0, item: 'é.js', status: 'ok', value: { problems: [], clean: true } }],
      note: 'Checked for Zoë 陳 🦊:\n1 files\n',
    };
    for (const name of ['audit.yaml', 'audit-anchors.yaml', 'audit.json']) {
      for (const [how, encode] of Object.entries(ENCODINGS)) {
        const workflow = await load(t, encode(read(name)), options);
        t.strictSame(await sup.run(workflow, { files: ['é.js'] }), expected, `${name} with ${how}`);
      }
    }
  },
);

t.test(
  'duplicate and misspelt keys, unknown tasks and bad expressions are all reported at once, each in its place',
  async (t) => {
    const text = read('audit.yaml')
      .replace('task: lint', 'task: lnit')
      .replace('max_parallel', 'max_paralel')
      .replace('    store: results\n', '    store: results\n    store: again\n')
      .replace('sub_agent_task: check', 'sub_agent_task: chek')
      .replace('this.results.length', 'this.results.length +');
    for (const encode of Object.values(ENCODINGS)) {
      t.strictSame(await problems(t, encode(text), options), [
        '15:29 There is no task "lnit". Did you mean "lint"?',
        '19:21 There is no "chek" in sub_agent_tasks. Did you mean "check"?',
        '21:5 Unknown key "max_paralel". Did you mean "max_parallel"?',
        '24:5 The key "store" is already set on line 23. Remove or rename one.',
        "29:10 Bad expression {{ this.results.length + }}: unexpected token in expression: ')'. Write one JavaScript expression, with its brackets and quotes closed.",
      ]);
    }
    const file = save(t, text);
    const error = await failure(loadWorkflow(file, options));
    t.match(error, { name: 'SupervisorError', code: 'ERR_INVALID_WORKFLOW', file, line: 15, column: 29 });
    t.equal(
      error.message.split('\n')[2],
      `${file}:21:5: Unknown key "max_paralel". Did you mean "max_parallel"?`,
    );
  },
);

t.test('each common slip gets one message that says how to mend it', async (t) => {
  const step = (text) => `name: flow\nsteps:\n  - ${text}\n`;
  const cases = [
    ['name: flow\nsteps:\n\t- type: task\n', /^3:1 YAML does not allow tabs for indentation. Use spaces/],
    [step('type: user_message\n    message: {{ 1 }}'), /^4:14 .* Put it in quotes/],
    [step('type: user_message\n    message: {{ 1 }} left'), /^4:\d+ .* Put it in quotes/],
    [step('{ type: user_message, message: {{ 1 }} }'), /^3:36 .* Put it in quotes/],
    [step('type: user_message\n    message: Note: this'), /^4:14 .* quote text that contains ": "/],
    [step('type: user_message\n    message: "C:\\data"'), /^4:17 .* Double the backslash/],
    [
      step('type: user_message\n    message: 42'),
      /^4:14 "message" must be a string; got 42. Put it in quotes/,
    ],
    [step('type: user_message\n    mesage: hello'), /^4:5 Unknown key "mesage". Did you mean "message"/],
    [step('type: user_mesage'), /^3:11 "type" cannot be "user_mesage". Did you mean "user_message"/],
    [
      step('tpye: user_message\n    message: hello'),
      /^3:5 Item 1 of "steps" needs "type". One of: task, parallel_foreach/,
    ],
    [
      step('type: conditional\n    then: []\n    condition: !this.done'),
      /^5:16 .* starts with "!" .* put it in quotes/,
    ],
    [step('{ type: while_loop, condition: true, steps: [], max_iterations: "5" }'), /Remove the quotes/],
    [step('{ type: task, task: lint }'), /no task "lint". Pass it to loadWorkflow\(\) in "tasks"/],
    ['name: flow\nsteps:\n  type: task\n', /^3:3 "steps" must be an array.* Start each item with "- "/],
    ['name: flow\nsteps:\n', /^2:\d+ "steps" must be an array; got nothing/],
    ['```yaml\nname: flow\nsteps: []\n```\n', /^1:1 This is a Markdown code fence/],
    ['name:\u00a0flow\nsteps: []\n', /^1:6 This is a no-break space/],
    ['steps: []\n', /^1:1 The file needs "name"/],
    ['name: a\nsteps: []\n---\nname: b\n', /^3:1 A second document/],
    ['# nothing yet\n', /The file is empty/],
    ['', /^1:1 The file is empty/],
    ['- type: task\n', /The file holds an array/],
    ['{ "name": "flow", "steps": [], "name": "again" }', /^1:32 The key "name" is already set/],
    ['{ "name": "flow", "steps": [', /^1:29 /],
    [withState('  a: &base 1\n  b: *bsae'), /^5:6 No anchor &bsae .* Did you mean "base"/],
    [withState('  a: &self [*self]'), /inside its own anchor/],
    [withState('  <<: 1'), /must be a map/],
    [withState('  id: 12345678901234567890'), /^4:7 The number 12345678901234567890 cannot be held exactly/],
    [withState('  far: .inf'), /cannot be held exactly/],
    [Buffer.from(withState('  name: Zoë'), 'latin1'), /^4:11 This is not UTF-8 text. Save the file as UTF-8/],
  ];
  for (const [content, pattern] of cases) await refused(t, content, pattern);
});

t.test('a .json file may have comments, and a bare word in it is never taken for text', async (t) => {
  const json = (list) =>
    `// A note\n{ "name": "flow", "steps": [], /* "a"\n */ "default_state": { "list": ${list} } }`;
  const workflow = await loadWorkflow(
    save(t, json('[1 // one\n, "http://a/*b\\"//", -1.5e3, null,]'), 'flow.json'),
  );
  t.strictSame(await (await start(t)).run(workflow), { list: [1, 'http://a/*b"//', -1500, null] });
  const error = await failure(loadWorkflow(save(t, json('[NaN]'), 'flow.json')));
  t.match(error, { line: 3, column: 33, message: /not JSON. Put text in double quotes/ });
});

t.test('the same mistake twice in one string is reported at each place', async (t) => {
  const found = await problems(t, 'name: flow\nsteps:\n- type: user_message\n  message: a {{ x }} b {{ x }}');
  t.match(found, [/^4:17 "x" is not defined/, /^4:27 "x" is not defined/]);
});

t.test('text stays text, whichever YAML version the file names', async (t) => {
  const text = `%YAML 1.1\n---\n${withState('  country: no\n  day: 2024-01-02\n  time: 12:30\n  1.10: key\n  "<<": plain')}---\n`;
  t.strictSame(await run(t, text), {
    country: 'no',
    day: '2024-01-02',
    time: '12:30',
    '1.10': 'key',
    '<<': 'plain',
  });
});

t.test('a file that cannot be read says why', async (t) => {
  const folder = tempDir(t);
  t.match(await failure(loadWorkflow(`${folder}/none.yaml`)), {
    code: 'ERR_INVALID_WORKFLOW',
    message: /none\.yaml.* ENOENT/,
  });
  t.match(await failure(loadWorkflow(folder)), { code: 'ERR_INVALID_WORKFLOW', message: /cannot be read/ });
});

t.test('format_version is 1 if absent, and a newer one is refused with no other complaint', async (t) => {
  t.strictSame(await run(t, { format_version: 1, version: 7 }), {});
  await refused(
    t,
    { format_version: 2, steps: [{ type: 'teleport' }], novel: 1 },
    /format version 2, .* up to version 1. Upgrade/,
  );
  await refused(t, { format_version: 0 }, /"format_version" must be 1; got 0/);
});

t.test('a file past a limit on size, nesting, aliases or expressions is refused', async (t) => {
  await refused(t, withState(`  a: ${'x'.repeat(1024 * 1024)}`), /over the limit of 1 MiB/);
  await refused(t, withState(`  a: ${'['.repeat(500_000)}`), /^4:\d+ .* deeper than the limit of 100/);
  await refused(t, withState(`  a:\n    ${'- '.repeat(200_000)}x`), /deeper than the limit of 100/);
  const nested = (levels) => withState(`  a: ${'['.repeat(levels - 2)}1${']'.repeat(levels - 2)}`);
  await refused(t, nested(101), /deeper than the limit of 100/);
  t.equal((await run(t, nested(100))).a.flat(Infinity)[0], 1);

  const chain = (length, next) =>
    withState(
      `  a0: &a0 x\n${Array.from({ length }, (_, i) => `  a${i + 1}: &a${i + 1} ${next(`*a${i}`)}`).join('\n')}`,
    );
  await refused(
    t,
    chain(30, (alias) => `[${Array(9).fill(alias)}]`),
    /Aliases expand to more than the limit of 1 MiB/,
  );
  await refused(
    t,
    chain(150, (alias) => `[${alias}]`),
    /deeper than the limit of 100/,
  );

  await refused(t, { steps: [set('a', '{{1}}'.repeat(10_001))] }, /limit of 10000 expressions/);
  await refused(t, { steps: [set('a', `{{ ${'1+'.repeat(5000)}1 }}`)] }, /limit of 10000 characters/);
  await refused(t, { steps: [set('a', `{{ ${'('.repeat(4000)}1${')'.repeat(4000)} }}`)] }, /stack/);
  t.equal((await problems(t, { steps: Array(500).fill(1) })).length, 50);
});
