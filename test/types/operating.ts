import { createSupervisor, defineActor, defineChild, defineTask, type Outcome } from 'overtree';
import { is } from './is.js';

const module = import.meta.url;
const sup = await createSupervisor();

const cart = defineActor({
  name: 'cart',
  module,
  create: (args: { folder: string }, ctx) => ({
    owner: () => ctx.key,
    add: async (n: number) => [args, n].length,
  }),
});
is<string>()(await sup.actor<typeof cart>('carts', 'ada').owner());
is<number>()(await sup.actor<typeof cart>('carts', 7).add(1));
// @ts-expect-error a key is text or a number
sup.actor<typeof cart>('carts', { id: 7 });
defineChild({
  id: 'carts',
  actor: cart,
  args: { folder: '.' },
  keyed: { workers: 2, idleTimeout: '1m', maxActive: 9 },
});
// @ts-expect-error that is no duration
defineChild({ id: 'carts', actor: cart, args: { folder: '.' }, keyed: { idleTimeout: 'soon' } });
// @ts-expect-error a keyed actor needs its args too
defineChild({ id: 'carts', actor: cart, keyed: {} });
is<number>()(sup.health().keyedActors[0].active);

const { resize, reload, broadcast } = sup.pool('thread');
const length = defineTask({ name: 'length', module, run: async (text: string) => text.length });
is<Promise<void>>()(resize(2));
is<Promise<void>>()(reload());
is<Outcome<number>[]>()(await broadcast(length, 'text', { deadline: '1s' }));
is<Outcome<boolean>[]>()(await broadcast(defineTask({ name: 'ping', module, run: () => module === '' })));
// @ts-expect-error it needs its input
void broadcast(length);
// @ts-expect-error the input has the wrong type
void broadcast(length, 1);
// @ts-expect-error a broadcast is never retried
void broadcast(length, 'text', { retry: { attempts: 2 } });
