import type { Source } from '../values/streams.js';
import { packAs, Sealed, type Crossing } from '../values/values.js';

/** `source`, with its items copied as if they had crossed to or from a worker. It is for serial debug mode. */
export function cloning(source: Source, task: string, crossing: Crossing): Source {
  return {
    open: (sink, window) =>
      source.open(
        {
          item: (value) => sink.item(new Sealed(packAs(task, 'item', value, crossing))),
          mark: () => sink.mark(),
          end: (error) => sink.end(error),
        },
        window,
      ),
  };
}
