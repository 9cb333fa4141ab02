import { SupervisorError } from '../../supervisor/base/errors.js';

/**
 * Imports an optional peer. `packages` are all that `feature` needs, for the install command.
 *
 *     const { Queue } = await importPeer('overtree/cluster', ['bullmq', 'ioredis'], () => import('bullmq'));
 */
export async function importPeer<Module>(
  feature: string,
  packages: readonly string[],
  load: () => Promise<Module>,
): Promise<Module> {
  try {
    return await load();
  } catch (cause) {
    const { code } = Object(cause) as { code?: unknown };
    if (code !== 'ERR_MODULE_NOT_FOUND' && code !== 'MODULE_NOT_FOUND') throw cause;
    const message = `${feature} needs a package that is not installed. Run: npm install ${packages.join(' ')}`;
    throw new SupervisorError('ERR_MISSING_PEER', message, { cause });
  }
}
