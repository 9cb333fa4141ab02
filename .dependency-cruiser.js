// Who may import whom. Type imports count, so that a part cannot even name what is above it.
const SUBPATHS = ['agents', 'workflow', 'monitor', 'cluster', 'a2a', 'journal', 'cli', 'bundling'];

const anyOf = (paths) => `^(${paths.join('|')})`;

/** Under `root`, a folder imports only from the rows below its own. `''` is the files of `root` itself. */
function layers(root, rows) {
  const pattern = (name) => root + (name === '' ? '[^/]+$' : `${name}/`);
  return rows.flatMap((row, index) =>
    row.flatMap((name) => {
      const barred = rows.slice(0, index + 1).flatMap((others) => others.filter((other) => other !== name));
      if (barred.length === 0) return [];
      return {
        name: 'folder-order',
        comment: `The order in ${root || 'the project'} is ${rows.map((names) => names.map((each) => each || '.').join(', ')).join(' → ')}.`,
        from: { path: anyOf([pattern(name)]) },
        to: { path: anyOf(barred.map(pattern)) },
      };
    }),
  );
}

const subpath = `^src/(${SUBPATHS.join('|')})/`;

const forbidden = [
  { name: 'no-circle', from: {}, to: { circular: true } },
  ...layers('', [['src'], ['workers'], ['supervisor']]),
  ...layers('supervisor/', [[''], ['base']]),
  ...layers('workers/', [
    ['pool', 'guest', 'inline'],
    ['wire'],
    ['attempt'],
    ['context'],
    ['streams'],
    ['task'],
    ['values', 'programs'],
    ['util'],
  ]),
  ...layers('workers/pool/', [[''], ['worker'], ['link']]),
  ...layers('src/runtime/', [
    [''],
    ['children'],
    ['actors'],
    ['call'],
    ['routing'],
    ['admission', 'observe', 'programs'],
  ]),
  {
    name: 'root-loads-no-subpath',
    from: { path: '^src/', pathNot: subpath },
    to: { path: subpath },
  },
  {
    name: 'subpath-stands-on-extension',
    comment: 'A subpath reaches the core through index.ts and extension.ts.',
    from: { path: [subpath, '^src/shared/'] },
    to: { path: '^(workers/|src/runtime/|supervisor/[^/]+$|src/(?!(index|extension)\\.ts)[^/]+$)' },
  },
  {
    name: 'subpaths-meet-at-contracts',
    comment: "A subpath imports another's index.ts or contract.ts, and nothing else of it.",
    from: { path: subpath },
    to: { path: subpath, pathNot: '^src/($1/|[^/]+/(index|contract)\\.ts$)' },
  },
];

export default {
  forbidden: forbidden.map((rule) => ({ ...rule, severity: 'error' })),
  options: {
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
    includeOnly: '^(src|workers|supervisor)/',
  },
};
