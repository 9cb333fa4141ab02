import { createSupervisor, defineActor, defineChild, defineTask, streamed } from 'overtree';

const index = defineActor({ name: 'index', module: __filename, create: (args: { shard: number }) => args });

export const children = [
  defineChild({ id: 'index', actor: index, args: { shard: 1 }, keyed: { workers: 2 } }),
  defineChild({ id: 'server', command: 'server', args: ['--port', '80'] }),
];

const lengths = defineTask({
  name: 'lengths',
  async *run(input: { tenant: string; lines: AsyncIterable<string> }) {
    for await (const line of input.lines) yield line.length;
  },
  key: (input) => input.tenant,
});

export async function measured(): Promise<AsyncIterable<number>> {
  return (await createSupervisor()).stream(lengths, { tenant: 'a', lines: streamed(['one']) });
}
