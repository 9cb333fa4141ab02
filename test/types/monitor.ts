import { createServer } from 'node:http';
import { createSupervisor } from 'overtree';
import { monitorHandler, serveMonitor, type MonitorEvent } from 'overtree/monitor';

const sup = await createSupervisor();
createServer(monitorHandler(sup));
createServer(monitorHandler(sup, { token: process.env.TOKEN, prefix: '/ops' }));
createServer(monitorHandler(sup, { token: process.env.TOKEN, diagnostics: true }));
await serveMonitor(sup, { port: 0, token: process.env.TOKEN, diagnostics: true });

await using monitor = await serveMonitor(sup, { port: 0 });
monitor.url satisfies string;

// @ts-expect-error A port is required.
await serveMonitor(sup, {});
// @ts-expect-error The address is the host server's.
monitorHandler(sup, { host: '::1' });

declare const event: MonitorEvent;
if (event.type === 'health') event.health.status satisfies 'ok' | 'degraded' | 'down';
if (event.type === 'health') event.diagnostics satisfies true | undefined;
if (event.type === 'dropped') event.count satisfies number;
if (event.type === 'child.exit') [event.path, event.error?.cause?.message] satisfies (string | undefined)[];
if (event.type === 'task.end') {
  [event.execution.name, event.outcome.durationMs] satisfies [string, number];
  // @ts-expect-error Results are not sent.
  void event.outcome.value;
  // @ts-expect-error Nor is metadata.
  void event.metadata;
}
if (event.type === 'task.slow') {
  [event.runningMs, event.worker, event.activity] satisfies [number, string?, string?];
  // @ts-expect-error Nor is a stack.
  void event.taskStack;
  // @ts-expect-error Nor is what `describe` gave.
  void event.about;
}
if (event.type === 'task.event') {
  event.name satisfies string;
  // @ts-expect-error Nor is an event's data.
  void event.data;
}
