// The code that SIGHUP reloads. Change it while the service runs.
import { isUtf8 } from 'node:buffer';
import { defineTask } from 'overtree';
import { MAX_BYTES, Refusal } from './document.js';

/** Tenants take turns. One that floods the service fills only its own queue, and is then refused. */
const forTenants = {
  module: import.meta.url,
  pool: 'documents',
  key: ({ tenant }) => tenant,
  perKey: { concurrency: 4, maxQueue: 16 },
  timeout: '10s',
  deadline: '2m',
  errors: [Refusal],
};

/** Reads a request's body as it arrives. The document gets all of it or nothing. */
export const upload = defineTask({
  ...forTenants,
  name: 'upload',
  async run({ tenant, id, body }, ctx) {
    const chunks = [];
    let bytes = 0;
    for await (const chunk of body) {
      if ((bytes += chunk.length) > MAX_BYTES) throw new Refusal(413, 'The upload is too large.');
      chunks.push(chunk);
    }
    const whole = Buffer.concat(chunks);
    if (!isUtf8(whole)) throw new Refusal(400, 'The upload is not UTF-8 text.');
    return ctx.actor('documents', `${tenant}.${id}`).append(whole.toString());
  },
});

/** Gives a document as HTML, no faster than the client reads it. */
export const exportHtml = defineTask({
  ...forTenants,
  name: 'exportHtml',
  async *run({ tenant, id }, ctx) {
    const lines = (await ctx.actor('documents', `${tenant}.${id}`).read()).replace(/\n$/, '').split('\n');
    for (let at = 0; at < lines.length; at += 100)
      yield lines
        .slice(at, at + 100)
        .map(paragraph)
        .join('');
  },
});

function paragraph(line) {
  return `<p>${line.replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</p>\n`;
}
