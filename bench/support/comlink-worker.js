import { parentPort } from 'node:worker_threads';
import { expose } from 'comlink';
import nodeEndpoint from 'comlink/dist/esm/node-adapter.mjs';
import { add } from './work.js';

expose({ add }, nodeEndpoint(parentPort));
