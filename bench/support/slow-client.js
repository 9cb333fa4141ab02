// An HTTP client in a process of its own, which downloads slowly or uploads as fast as it may. It prints how many bytes went.
import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { CHUNK, pacer } from './service-tasks.js';

const [direction, port, chunks, bytesPerSecond] = process.argv.slice(2);
const sending = request({ host: '127.0.0.1', port, method: direction === 'up' ? 'POST' : 'GET' });
const answered = once(sending, 'response');
await pipeline(Array(direction === 'up' ? Number(chunks) : 0).fill(Buffer.alloc(CHUNK, 1)), sending);
const [response] = await answered;

let bytes = 0;
const pace = pacer(Number(bytesPerSecond));
if (direction === 'up') bytes = Number(await text(response));
else for await (const chunk of response) await pace((bytes += chunk.length));
console.log(bytes);
