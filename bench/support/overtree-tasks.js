import { defineTask, transfer } from 'overtree';
import * as work from './work.js';

const define = (name, run) => defineTask({ name, module: import.meta.url, run });

export default Object.fromEntries(Object.entries(work).map(([name, run]) => [name, define(name, run)]));

export const bounce = define('bounce', (bytes) => transfer(bytes, [bytes.buffer]));
