import { runInThisContext } from 'node:vm';
import fc from 'fast-check';
import t from 'tap';
import { echo } from '../../fixtures/tasks.js';
import { failure, start } from '../../support/index.js';
import { call, fanOut, load, refused, run, set } from './support.js';

const DATA = { inputs: { data: { type: 'object', default: {} } } };
const template = async (t, text, data) =>
  (await run(t, { ...DATA, steps: [set('out', text)] }, { data })).out;
const evaluate = (t, source, data) => template(t, `{{ ${source} }}`, data);

t.test('a template that is one whole expression keeps its type, and any other gives text', async (t) => {
  const cases = [
    ['{{ 1 + 1 }}', 2],
    ['{{ [true, null] }}\n', [true, null]],
    [' {{ 1 }}', ' 1'],
    ['{{ 1 }}{{ 2 }}', '12'],
    ['is {{ { a: [1] } }} {{ null }}', 'is {"a":[1]} null'],
    ['{{ { a: { b: 1 }} }}', { a: { b: 1 } }],
    ['{{{ a: 1 }}}', { a: 1 }],
    ["{{ '}}' }} and {{ '{{' }} x }}", '}} and {{ x }}'],
    ['{{ `${1}}}` }}', '1}}'],
    ['{{ 1 // one\n + 1 }}', 2],
    ['{{ new Date(0) }}', '1970-01-01T00:00:00.000Z'],
    ['{{ inputs.data.missing }}', null],
    ['{ not: a template }', '{ not: a template }'],
  ];
  const steps = cases.map(([text]) => set('all', text, 'append'));
  t.strictSame(
    (await run(t, { ...DATA, steps })).all,
    cases.map(([, value]) => value),
  );
});

t.test('an expression that fails, or gives what is not data, is reported where it is written', async (t) => {
  const text =
    'name: flow\nsteps:\n  - type: user_message\n    message: |\n      Fine: {{ 1 }}\n      Not: {{ [].a.b }}\n';
  t.match(await failure(run(t, text)), {
    code: 'ERR_WORKFLOW_STEP',
    line: 6,
    column: 15,
    message: /flow\.yaml:6:15: In \{\{ \[\]\.a\.b \}\}: TypeError: cannot read property 'b' of undefined/,
  });
  t.match(await failure(template(t, 'Dear {{ inputs.data.name }}')), {
    message: /It is undefined.* fallback/,
  });
  const cases = {
    '0 / 0': 'NaN',
    '[new Set([1])]': 'a Set',
    'Math.max': 'a Function',
    '1n': 'a BigInt',
    '(async () => 1)()': 'a Promise',
  };
  for (const [source, what] of Object.entries(cases))
    t.match(await failure(evaluate(t, source)), { message: `it gives ${what}, which is not JSON data` });
  t.match(await failure(evaluate(t, '(Promise.resolve().then(() => 1), 1)')), {
    message: /cannot use promises/,
  });
});

t.test('a value that contains {{ }} is never evaluated', async (t) => {
  const text = '{{ 6 * 7 }}';
  const flow = fanOut(
    {
      default_state: { preset: text },
      state_schema: { computed: { copy: { from: 'inputs.item', transform: 'input' } } },
      steps: [
        call('echo', '{{ inputs.item }}', 'echoed'),
        set('joined', '{{ this.echoed }} {{ this.copy }} {{ this.preset }}'),
      ],
    },
    {},
    { steps: [set('again', '{{ this.results[0].value.joined }}')] },
  );
  const { again } = await run(t, flow, { items: [text] }, { tasks: [echo], serial: true });
  t.equal(again, [text, text, text].join(' '));
});

t.test('an expression sees nothing of Node', async (t) => {
  const probes = [
    'typeof process',
    'typeof require',
    'typeof fetch',
    'typeof globalThis.setTimeout',
    "inputs.constructor.constructor('return typeof process')()",
  ];
  t.strictSame(
    await evaluate(t, `[${probes}]`),
    probes.map(() => 'undefined'),
  );
  t.equal(await evaluate(t, 'inputs.__proto__ === Object.prototype'), true);
});

t.test('an expression can leave nothing behind for another', async (t) => {
  const places = [
    'globalThis',
    'Object.prototype',
    'Array.prototype.map',
    'JSON',
    '({}).toString',
    'Object.getPrototypeOf([].values())',
    'Object.getPrototypeOf(new Map().keys())',
    'Object.getPrototypeOf(function* () {}).prototype',
    'Object.getPrototypeOf(async () => {})',
    "Object.getPrototypeOf(''.matchAll(/x/g))",
    'Object.getPrototypeOf(Int8Array)',
  ];
  const leave = `[${places}].map((place) => Reflect.set(place, 'left', 1))`;
  const find = `[${places}].map((place) => 'left' in place)`;
  const state = await run(t, { steps: [set('left', `{{ ${leave} }}`), set('found', `{{ ${find} }}`)] });
  const none = places.map(() => false);
  t.strictSame(state, { left: none, found: none });
  const tally = "['constructor', 'valueOf'].reduce((seen, word) => ((seen[word] = 1), seen), {})";
  t.strictSame(await evaluate(t, tally), { constructor: 1, valueOf: 1 }, 'ordinary objects take any key');
});

t.test(
  'an expression is stopped at its deadline, its memory cap and its stack, and the next one works',
  async (t) => {
    const cases = [
      ['(() => { try { for (;;); } catch { return 1; } })()', 'ERR_LIMIT', /limit of 1s/],
      ['Array(2 ** 32 - 1).includes(1)', 'ERR_LIMIT', /limit of 1s/],
      ['new ArrayBuffer(1e8).byteLength', 'ERR_LIMIT', /limit of 64 MiB/],
      [
        '(() => { try { for (const all = []; ; ) all.push(new ArrayBuffer(4e6)); } catch { return 1; } })()',
        'ERR_LIMIT',
        /64 MiB/,
      ],
      ['(function again() { return 1 + again(); })()', 'ERR_WORKFLOW_STEP', /stack overflow/],
    ];
    const choose = cases.map(([source], index) => `inputs.item === '${index}' ? ${source} : `).join('');
    const flow = fanOut({ steps: [set('out', `{{ ${choose} inputs.item.length }}`)] });
    const { results } = await run(t, flow, { items: [...cases.keys(), 'fine'].map(String) });
    t.match(results, [
      ...cases.map(([, code, message]) => ({ error: { code, message } })),
      { value: { out: 4 } },
    ]);
  },
);

t.test('the garbage of earlier expressions does not count against a later one', async (t) => {
  const cycle = '((a) => (a.self = a).bytes.byteLength)({ bytes: new ArrayBuffer(2e7) })';
  const loop = {
    type: 'while_loop',
    condition: 'loop.index < 8',
    steps: [set('total', `{{ ${cycle} }}`, 'increment')],
  };
  t.equal((await run(t, { steps: [loop] })).total, 16e7);
});

t.test('an expression pays only for what it reads, so the data may be larger than the sandbox', async (t) => {
  const data = { pages: new Array(100).fill('x'.repeat(1_000_000)), title: 'big' };
  t.equal(
    await evaluate(
      t,
      '`${inputs.data.title} ${inputs.data.pages.length} ${inputs.data.pages[70].length}`',
      data,
    ),
    'big 100 1000000',
  );
  t.equal((await evaluate(t, 'inputs.data.pages', data)).length, 100);
});

t.test('large values behave in an expression just as they do in Node', async (t) => {
  const sources = [
    'inputs.data',
    '[inputs.data.map.k3 ?? 0, Object.entries(inputs.data.map)]',
    '[inputs.data.list.at(-1) ?? 0, inputs.data.list.length, Array.isArray(inputs.data.list), 40 in inputs.data.list]',
    '[...inputs.data.list].reverse().concat(inputs.data.list).slice(30, 90)',
    'inputs.data.list.map((item) => JSON.stringify(item)).join()',
    '(inputs.data.list.reverse(), inputs.data.list.splice(1, 2, "x"), inputs.data.list.pop(), inputs.data.list)',
    '(delete inputs.data.map.k1, (inputs.data.map.extra = 1), { ...inputs.data.map })',
    '[Object.keys(Object.freeze(inputs.data.list)), inputs.data.list[0] === inputs.data.list[0]]',
    '[Object.hasOwn(inputs.data.map, "k2"), "nope" in inputs.data.map, inputs.data.list.indexOf(null)]',
  ].map((source) => `JSON.stringify(${source})`);
  const steps = sources.map((source) => set('all', `{{ ${source} }}`, 'append'));
  const [workflow, sup] = [await load(t, { ...DATA, steps }), await start(t)];

  const text = fc.string({ unit: 'binary', maxLength: 6 });
  const value = fc.oneof(
    fc.integer(),
    text,
    fc.constantFrom(null, '\0\ud800', 'x'.repeat(3000)),
    fc.dictionary(text, fc.array(fc.boolean())),
  );
  const many = fc.array(value, { maxLength: 120, size: 'max' });
  const property = fc.asyncProperty(many, many, async (list, values) => {
    const data = {
      list,
      map: Object.fromEntries(values.map((each, index) => [`k${(index * 7) % 120}`, each])),
    };
    const expected = sources.map((source) =>
      runInThisContext(`(inputs) => ${source}`)(structuredClone({ data })),
    );
    return JSON.stringify((await sup.run(workflow, { data })).all) === JSON.stringify(expected);
  });
  await t.resolves(fc.assert(property, { seed: 6, numRuns: 15 }));
});

t.test('a name that cannot exist is refused at load, with the nearest one that does', async (t) => {
  const using = (source) => ({
    inputs: { file: { type: 'string' } },
    default_state: { total: 0 },
    steps: [set('out', `{{ ${source} }}`)],
  });
  const cases = {
    'input.file': /"input" is not defined. Did you mean "inputs"\?/,
    '[...file]': /"file" is not defined. Did you mean "inputs.file"\?/,
    'inputs?.fiel.length': /There is no "inputs.fiel". Did you mean "file"\?/,
    '`${this.totl}`': /There is no "this.totl". Did you mean "total"\?/,
    'loop.item': /"loop" exists only inside a loop/,
    'process.exit()': /"process" is not defined/,
    '1 +': /Bad expression \{\{ 1 \+ \}\}: unexpected token/,
    '1), (2': /Bad expression/,
    '“a”': /Use straight quotes/,
    '': /The expression is empty/,
  };
  for (const [source, pattern] of Object.entries(cases)) await refused(t, using(source), pattern);
  await refused(t, { steps: [set('out', 'a {{ 1 } b')] }, /This "\{\{" has no "\}\}"/);
});

t.test('names that an expression declares, quotes or uses as keys are not taken for mistakes', async (t) => {
  const sources = [
    '[1].map((file, { length: n = 0, ...rest }) => ({ file, n, rest, key: 1 }))',
    '[{ a: 1 }].map((inputs) => inputs.a)',
    "'inputs.nope' + `this.nope ${1}` /* loop.item */",
    String.raw`/[a-l]\d+(?<word>\p{L})\k<word>/gu.test('x')`,
    '(() => { outer: for (const x of [1]) { let y = x; if (y) break outer; } try {} catch (e) { return e; } })()',
    '({ own: 1, get twice() { return this.own * 2; }, method() { return this.own; } }).twice',
    '[1].map(function named() { return [named.name, arguments.length, this?.other]; })',
    'new (class A { #p = 1; static s = 2; q = this.#p; })().q',
    "[true, false, null, undefined, void 0, 0xff, 1e3, 'a' in {}, [] instanceof Array, inputs.hasOwnProperty('a')]",
    '({ a: 1 })\n  . a',
  ];
  const state = await run(t, { steps: sources.map((source) => set('all', `{{ ${source} }}`, 'append')) });
  t.equal(state.all.length, sources.length);
});
