// piscina loads a thread's file with require(), and Node may abort the whole process if a thread is terminated while it
// requires an ES module. So that file is CommonJS, and imports the rest.
import type { Handover } from '../wire/protocol.js';

export = async (handover: Handover): Promise<void> => (await import('./thread-entry.js')).takeOver(handover);
