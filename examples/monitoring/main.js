// A service with a few faults, to try the monitor, the commands, the Grafana dashboard and the alert rules on.
// It takes one round of orders and prints some of its metrics. With --serve it goes on, on port 9464, until Ctrl-C.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSupervisor } from 'overtree';
import { serveMonitor } from 'overtree/monitor';
import { charge, checkTitle, hashPassword } from './tasks.js';

const serving = process.argv.includes('--serve');
const token = process.env.OVERTREE_TOKEN || randomUUID();

const sup = await createSupervisor({
  name: 'shop',
  logger: false,
  pools: { thread: { size: 2 } },
  children: [{ id: 'prices', start: (ctx) => ctx }],
});
const monitor = await serveMonitor(sup, { port: serving ? 9464 : 0, token, diagnostics: true });

async function takeOrders(count) {
  const calls = [];
  for (let order = 0; order < count; order++) {
    const title = order === 0 ? `${'a'.repeat(50)}!` : 'A plain title';
    calls.push(sup.spawn(checkTitle, title), sup.spawn(hashPassword, 'hunter2'), sup.spawn(charge, order));
    await sleep(serving ? 200 : 0);
  }
  sup.get('prices').exit(new Error('The feed of prices was cut off.'));
  await Promise.all(calls.map((call) => call.outcome));
}

if (serving) {
  console.log(`Dashboard: ${monitor.url}/#token=${token}`);
  console.log(`Try: OVERTREE_TOKEN=${token} npx overtree top ${monitor.url}`);
  for (;;) await takeOrders(50);
}

await takeOrders(20);
const response = await fetch(`${monitor.url}/metrics`, { headers: { authorization: `Bearer ${token}` } });
const lines = (await response.text()).split('\n');
console.log(lines.filter((line) => /^overtree_(tasks_total|\w+_count)\{.* [1-9]\d*$/.test(line)).join('\n'));
await sup.stop();
await monitor.close();
