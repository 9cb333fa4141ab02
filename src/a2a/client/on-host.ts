import { defineTaskWith } from '../../extension.js';
import { withSdk } from '../load.js';
import type { Remote, RemoteAnswer, RemoteInput } from './shapes.js';

/**
 * Talks to a remote agent from the supervisor's thread, as a child of the call, wherever that runs. A worker may
 * be killed, crash or spin, with no chance to say goodbye. Its children are cancelled all the same, and this one
 * lives to pass that on.
 */
export const askOnHost = defineTaskWith({ hidden: true })({
  name: 'overtree.a2a.ask',
  module: import.meta.url,
  isolation: 'inline',
  async run({ remote, input }: { remote: Remote; input: RemoteInput }, ctx): Promise<RemoteAnswer> {
    const { RemoteQuery } = await withSdk(() => import('./remote-query.js'));
    return new RemoteQuery(remote, ctx).ask(input);
  },
});
