import { createSupervisor, type CrashReason } from 'overtree';
import { remoteAgent } from 'overtree/a2a';
import { defineAgent } from 'overtree/agents';
import { redisPool } from 'overtree/cluster';
import { sqliteJournal } from 'overtree/journal';
import { serveMonitor } from 'overtree/monitor';
import { loadWorkflow } from 'overtree/workflow';
import { price } from './tasks';

export const subpaths = [remoteAgent, defineAgent, redisPool, sqliteJournal, serveMonitor, loadWorkflow];

// Its inferred type has to be written to a declaration file.
export const failure = async () => (await (await createSupervisor()).spawn(price, 10).outcome).error;

export async function typed(): Promise<number | CrashReason | undefined> {
  const sup = await createSupervisor();
  // @ts-expect-error The input is a number.
  await sup.run(price, 'ten');
  const outcome = await sup.spawn(price, 10).outcome;
  return outcome.status === 'crashed' ? outcome.error.reason : outcome.value?.total;
}
