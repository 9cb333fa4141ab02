import t from 'tap';
import { problems, refused, run, set } from './support.js';

/** Reading `this.broken` throws, which shows whether an expression was given it. */
const using = (source) => ({
  inputs: { file: { type: 'string', default: 'a.txt' } },
  default_state: { total: 2, ready: false },
  state_schema: {
    computed: { broken: { from: 'ready', transform: "input || JSON.parse('')" } },
  },
  steps: [set('out', `{{ ${source} }}`), set('ready', true)],
});

async function gives(t, cases) {
  for (const [source, expected] of cases)
    t.strictSame((await run(t, using(source))).out, expected, source.slice(0, 80));
}

t.test('a computed field is not evaluated for text that only looks like a use of it', (t) =>
  gives(t, [
    ["'this is it'", 'this is it'],
    ['`this.broken ${this.total}`', 'this.broken 2'],
    ['this.total /* not this.broken */', 2],
    ["/this/.test('this')", true],
    ['({ this: 1 }).this', 1],
    ['({ broken: 3, read() { return this.broken; } }).read()', 3],
    ['new (class { broken = 4; copy = this.broken; })().copy', 4],
    ["this['total'] + this\n  .total + (this).total", 6],
  ]),
);

t.test('an expression is given what it reads, however that is written', async (t) => {
  await gives(t, [
    [String.raw`this.tot\u0061l`, 2],
    [String.raw`\u0069nputs.file`, 'a.txt'],
    ['[1].map(() => this.total)', [2]],
    ['Object.keys(new (class { [this.total] = 1; })())', ['2']],
    ["eval('inputs.file')", 'a.txt'],
    ["eval('1 + 1')", 2],
  ]);
  for (const source of ['Object.keys(this)', "this['bro' + 'ken']", "eval('this.broken')"])
    await t.rejects(run(t, using(source)), { message: /JSON\.parse/ }, source);
});

t.test('a variable that every evaluation would miss is refused, whatever is around it', async (t) => {
  const sources = [
    '({ file })',
    "'class ' + file",
    '[1].map((file) => file).concat(file)',
    '[1].map(({ a: [file] }) => file) + file',
    'typeof file.length',
    '(file = 1)',
    'new (class extends file {})()',
  ];
  for (const source of sources)
    await refused(t, using(source), /"file" is not defined. Did you mean "inputs.file"\?/);
});

t.test('a wrong name is found in defaults, computed keys and nested templates', async (t) => {
  for (const source of ['(({ a = nope }) => a)({})', '({ [nope]: 1 })', '`a${`b${nope}`}`', 'nope`a`'])
    await refused(t, using(source), /"nope" is not defined/);
});

t.test('a wrong name is reported where it is used, and once', async (t) => {
  const file = 'name: flow\nsteps:\n- type: user_message\n  message: a {{ "nope" + nope + nope }}';
  t.match(await problems(t, file), { length: 1, 0: /^4:26 "nope" is not defined/ });
});

t.test('a wrong name is found after thousands of words of text', async (t) => {
  await refused(t, using(`'${'word '.repeat(1500)}' + nope`), /"nope" is not defined/);
});

t.test('an expression that works without the name that it misses still loads', (t) =>
  gives(t, [
    ['typeof nope', 'undefined'],
    ['typeof /* perhaps */ nope', 'undefined'],
    ['typeof this.nope', 'undefined'],
    ["this['nope'] ?? 1", 1],
    ['(() => { if (true) { return this.nope ?? 1; } })()', 1],
    ["'class' + (inputs.nope ?? '')", 'class'],
    ['this.total ? 1 : { nope }', 1],
    ["/a/g.test('a') ? 1 : g", 1],
    ['(() => { nope: for (;;) break nope; return new.target ?? 1; })()', 1],
  ]),
);

t.test('what QuickJS compiles is run, even if the parser of names cannot read it', (t) =>
  gives(t, [
    [`inputs.file.length${'+1'.repeat(4900)}`, 4905],
    [`inputs.file${'[0]'.repeat(3300)}`, 'a'],
  ]),
);

t.test('nesting that is too deep for QuickJS is a problem in the file', async (t) => {
  await refused(t, using(`${'['.repeat(4000)}${']'.repeat(4000)}`), /stack|sandbox gave up/i);
});
