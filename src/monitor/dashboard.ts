import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { isShortage } from '../../supervisor/base/descriptors.js';
import { messageOf, toError } from '../../supervisor/base/errors.js';
import { ownFile } from '../extension.js';
import type { HttpReply } from './reply.js';

const STYLES = ['theme', 'panels', 'charts', 'sheet'];
const SCRIPTS = [
  ...['main', 'connection', 'tabs', 'token', 'history', 'snapshot', 'dom', 'parts', 'format'],
  ...['status', 'failures', 'activity', 'charts', 'tasks', 'tree', 'workers', 'running', 'runs'],
  ...['sheet', 'failure-sheet', 'worker-sheet', 'diagnostics'],
];

/** The dashboard's files by path. They are read on request, so a bundle that left them behind still has the other routes. */
export function dashboardRoutes(): [string, () => Promise<HttpReply>][] {
  const file = (name: string, type: string): [string, () => Promise<HttpReply>] => [
    `/${name}`,
    async () => ({
      status: 200,
      body: await read(name),
      headers: { 'content-type': `${type}; charset=utf-8` },
    }),
  ];
  return [
    ['/', page],
    ...STYLES.map((name) => file(`${name}.css`, 'text/css')),
    ...SCRIPTS.map((name) => file(`${name}.js`, 'text/javascript')),
  ];
}

async function page(): Promise<HttpReply> {
  // A browser hashes the script with its line ends normalised.
  const body = (await read('index.html')).replaceAll('\r\n', '\n');
  const loader = /<script type="module">(.*?)<\/script>/s.exec(body)![1]!;
  const policy = [
    "default-src 'none'",
    `script-src 'self' 'sha256-${createHash('sha256').update(loader).digest('base64')}'`,
    "style-src 'self'",
    "connect-src 'self'",
    'img-src data:',
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ];
  const headers = {
    'content-type': 'text/html; charset=utf-8',
    'content-security-policy': policy.join('; '),
  };
  return { status: 200, body, headers };
}

async function read(name: string): Promise<string> {
  try {
    return await readFile(ownFile(`src/monitor/assets/${name}`), 'utf8');
  } catch (cause) {
    const hint = isShortage(cause) ? 'Too many files are open.' : messageOf(toError(cause));
    throw new Error(`The dashboard's files cannot be read. ${hint}`, { cause });
  }
}
