// Puts server.js under load, kills its actor, then sends it SIGTERM, and counts the answers.
import { spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { Agent, get } from 'node:http';
import { join } from 'node:path';

const CLIENTS = 20;

const server = spawn(process.execPath, [join(import.meta.dirname, 'server.js')], {
  stdio: ['ignore', 'pipe', 'ignore'],
});
const exited = once(server, 'exit');
const [url] = /http:\S+/.exec(await once(server.stdout, 'data'));

const agent = new Agent({ keepAlive: true });
const answers = new EventEmitter();
const counts = { answered: 0, failed: 0, lost: 0 };

/** Resolves to whether the server accepted the request. It shows that it has with "100 Continue". */
function ask() {
  return new Promise((resolve) => {
    let accepted = false;
    get(`${url}/quote`, { agent, headers: { expect: '100-continue' } }, (response) => {
      counts.answered++;
      if (response.statusCode !== 200) counts.failed++;
      answers.emit('answer');
      response.resume().on('end', () => resolve(true));
    })
      .on('continue', () => (accepted = true))
      .on('error', () => {
        if (accepted) counts.lost++;
        resolve(false);
      });
  });
}

async function answered(more) {
  for (const goal = counts.answered + more; counts.answered < goal;) await once(answers, 'answer');
}

const load = Array.from({ length: CLIENTS }, async () => {
  while (await ask());
});

await answered(200);
const { pools } = await (await fetch(`${url}/health`)).json();
const { pid } = pools.find(({ name }) => name === 'child:index').workers[0];
console.log(`Killing the actor, process ${pid}`);
process.kill(pid, 'SIGKILL');

await answered(200);
console.log('Sending SIGTERM');
server.kill('SIGTERM');

const [[exitCode]] = await Promise.all([exited, ...load]);
console.log(
  `${counts.answered} requests answered, ${counts.failed} of them with 503; ${counts.lost} accepted and lost`,
);
console.log(`The service exited with code ${exitCode}`);
process.exitCode = counts.lost === 0 && exitCode === 0 ? 0 : 1;
