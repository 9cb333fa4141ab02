/** Runs tasks on other machines, through a BullMQ queue. */
export { redisPool, type RedisPoolOptions } from './redis-pool.js';
export { serveQueue, type QueueServer, type ServeQueueOptions } from './serve-queue.js';
