// Puts server.js under load, has it reload its tasks, then sends it SIGTERM, and counts the answers.
import { spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { mkdtemp, readdir, rm } from 'node:fs/promises';
import { Agent, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const TENANTS = 20;

const folder = await mkdtemp(join(tmpdir(), 'documents-'));
const server = spawn(process.execPath, [join(import.meta.dirname, 'server.js')], {
  env: { ...process.env, DATA: folder },
  stdio: ['ignore', 'pipe', 'inherit'],
});
const exited = once(server, 'exit');
const [url] = /http:\S+/.exec(await once(server.stdout, 'data'));

const agent = new Agent({ keepAlive: true });
const answers = new EventEmitter();
const counts = { answered: 0, failed: 0, lost: 0 };

/** Resolves to whether the server answered. It shows that it has accepted a request with "100 Continue". */
function ask(method, path, body) {
  return new Promise((resolve) => {
    let accepted = false;
    request(url + path, { method, agent, headers: { expect: '100-continue' } }, (response) => {
      counts.answered++;
      if (response.statusCode !== 200) counts.failed++;
      answers.emit('answer');
      response.resume().on('end', () => resolve(true));
    })
      .on('continue', () => (accepted = true))
      .on('error', () => {
        if (accepted) counts.lost++;
        resolve(false);
      })
      .end(body);
  });
}

async function answered(more) {
  for (const goal = counts.answered + more; counts.answered < goal;) await once(answers, 'answer');
}

const load = Array.from({ length: TENANTS }, async (_, tenant) => {
  const path = `/tenant-${tenant}/notes`;
  while ((await ask('POST', path, 'Another line.\n')) && (await ask('GET', path)));
});

await answered(200);
console.log('Sending SIGHUP');
server.kill('SIGHUP');
console.log(`${await once(server.stdout, 'data')}`.trim());

await answered(200);
console.log('Sending SIGTERM');
server.kill('SIGTERM');

const [[exitCode]] = await Promise.all([exited, ...load]);
const saved = await readdir(folder);
await rm(folder, { recursive: true });
console.log(
  `${counts.answered} requests answered, ${counts.failed} of them with an error; ${counts.lost} accepted and lost`,
);
console.log(`The service exited with code ${exitCode}, and saved ${saved.length} documents`);
process.exitCode = counts.lost === 0 && exitCode === 0 ? 0 : 1;
