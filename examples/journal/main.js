// Places an order with service.js, kills the service halfway, and has a new process finish the order.
//
//     node examples/journal/main.js
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const ORDER = {
  customer: 'ada@example.com',
  items: [
    { name: 'teapot', price: 30 },
    { name: 'cups', price: 18 },
    { name: 'tea', price: 4 },
  ],
};

const folder = mkdtempSync(join(tmpdir(), 'overtree-orders-'));
let child;
process.on('exit', () => {
  child?.kill('SIGKILL');
  rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
});
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));

async function startService() {
  const options = { cwd: folder, env: { ...process.env, PORT: '0' }, stdio: ['ignore', 'pipe', 'inherit'] };
  child = spawn(process.execPath, [join(import.meta.dirname, 'service.js')], options);
  const closed = once(child, 'close');
  const [line] = await Promise.race([once(child.stdout, 'data'), closed]);
  const [url] = /http:\S+/.exec(line) ?? process.exit(1);
  console.log(`Started the service, with pid ${child.pid}.`);

  async function ask(method, path, body) {
    const response = await fetch(url + path, { method, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`${method} ${path} answered ${await response.text()}`);
    return response.json();
  }

  async function awaitStatus(path, wanted) {
    for (;;) {
      const order = await ask('GET', path);
      if (order.status === wanted) return order;
      if (order.error) throw new Error(`The order has failed: ${order.error}`);
      await sleep(50);
    }
  }

  /** Gives the signal that ended it, or else its exit code. */
  async function end(signal) {
    child.kill(signal);
    const [code, endedBy] = await closed;
    return endedBy ?? code;
  }

  return { ask, awaitStatus, end };
}

const effects = () => readFileSync(join(folder, 'effects.log'), 'utf8').trimEnd().split('\n');
const show = (lines) => lines.forEach((line) => console.log(`  ${line}`));

const first = await startService();
await first.ask('PUT', '/orders/1042', ORDER);
await first.awaitStatus('/orders/1042', 'waiting');
console.log('Order 1042 is waiting for approval. So far it has:');
const before = effects();
show(before);
console.log(`Killed the service with ${await first.end('SIGKILL')}.\n`);

const second = await startService();
await second.ask('POST', '/orders/1042/approval', { approved: true });
const { result } = await second.awaitStatus('/orders/1042', 'ok');
console.log('Order 1042 was approved. Its body ran again from the top, and has only:');
show(effects().slice(before.length));
console.log(`Its result is ${JSON.stringify(result)}.`);
console.log(`Stopped the service, which exited with ${await second.end('SIGTERM')}.`);
