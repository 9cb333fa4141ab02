import type { Redis } from 'ioredis';

type Argument = string | number;
type Script<Result> = (redis: Redis, keys: readonly string[], args: readonly Argument[]) => Promise<Result>;

/** A Lua script as a function. ioredis sends its text once on each connection, and its hash from then on. */
export function script<Result = unknown>(name: string, lua: string): Script<Result> {
  const command = `overtree:${name}`;
  return (redis, keys, args) => {
    if (!(command in redis)) redis.defineCommand(command, { lua });
    const run = Reflect.get(redis, command) as (...args: Argument[]) => Promise<Result>;
    return run.call(redis, keys.length, ...keys, ...args);
  };
}
