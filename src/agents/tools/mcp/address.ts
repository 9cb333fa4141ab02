import type { DispatcherTicket } from '../../../shared/dispatch/tickets.js';

/** How to start or reach an MCP server. Plain data. */
export interface ServerAddress {
  /** For messages. */
  readonly label: string;
  readonly startTimeout: number;
  readonly dispatcher?: DispatcherTicket;
  readonly where:
    | { command: string; args?: string[]; env?: Record<string, string>; cwd?: string }
    | { url: string; headers?: Record<string, string> };
}
