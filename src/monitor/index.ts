export { monitorHandler, type MonitorHandler, type MonitorOptions } from './handler.js';
export { serveMonitor, type Monitor, type ServeMonitorOptions } from './serve.js';
export type { MonitorEvent } from './events.js';
