// Packs overtree, and runs the files here against the tarball. Arguments narrow the run, as in ../run.js.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT } from '../support/index.js';
import { runFiles } from '../support/run-files.js';

const scratch = mkdtempSync(join(tmpdir(), 'overtree-stacks-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

const pack = ['pack', '--silent', '--ignore-scripts', '--pack-destination', scratch];
const tarball = execFileSync('npm', pack, { cwd: ROOT, encoding: 'utf8' }).trim().split('\n').at(-1);
process.env.OVERTREE_TARBALL = join(scratch, tarball);
process.env.TAP_TIMEOUT ??= '580';
await runFiles((file) => file.endsWith('.stack.js'));
