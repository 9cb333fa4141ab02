// Two supervisors, as if on two machines. One serves an agent over A2A, and the other calls it as a task.
import { randomUUID } from 'node:crypto';
import { createSupervisor } from 'overtree';
import { remoteAgent, serveAgent } from 'overtree/a2a';
import { factoriser } from './factoriser.js';

const token = randomUUID();

const there = await createSupervisor({ name: 'there' });
const { url } = await serveAgent(there, factoriser, { port: 0, token });
console.log(`Serving "${factoriser.name}". Its card is at ${url}/.well-known/agent-card.json`);

const here = await createSupervisor({ name: 'here' });
const far = remoteAgent({ name: 'far', description: 'Finds prime factors', url, token });

console.log('\n1. Its text arrives as it is written, and then its outputs.');
const easy = here.spawn(far, { query: '600851475143' });
for await (const event of easy.events()) {
  if (event.name === 'agent.text') process.stdout.write(event.data.delta);
}
console.log('\n', (await easy.result).outputs);

console.log('\n2. This number would take it centuries. A cancel here stops the loop there.');
const exit = new Promise((resolve) => there.on('worker.exit', resolve));
const hard = here.spawn(far, { query: String(3n * (2n ** 127n - 1n)) });
for await (const event of hard.events()) {
  if (event.name !== 'agent.text') continue;
  console.log(`${event.data.delta} × ...`);
  hard.cancel('One factor will do.');
}
console.log(`Here: ${(await hard.outcome).error.message}`);
console.log(`There: its thread was ${(await exit).reason}.`);

console.log('\n3. Without the token, it does nothing.');
const stranger = remoteAgent({ name: 'stranger', description: 'Has no token', url });
console.log((await here.spawn(stranger, { query: '12' }).outcome).error.message);

await Promise.all([here.stop(), there.stop()]);
