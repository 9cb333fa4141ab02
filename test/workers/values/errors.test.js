// Errors' classes, and the fields that a structured clone would drop.
import createError from 'http-errors';
import { createSupervisor, defineActor, defineTask, importTask } from 'overtree';
import { remoteAgent } from 'overtree/a2a';
import { defineAgent } from 'overtree/agents';
import t from 'tap';
import { z } from 'zod';
import {
  AppError,
  BadDocument,
  inProcess,
  listing,
  made,
  onThread,
  Outage,
  parent,
  silent,
} from '../../fixtures/errors.js';
import { failure, on, PLACES, start, WORKERS } from '../../support/index.js';

const SETUPS = [...PLACES.map((place) => [place, on(place)]), ['serial', { ...on('thread'), serial: true }]];

for (const [place, options] of SETUPS) {
  t.test(`${place}: an error of a listed class is an instance of it, and no constructor runs`, async (t) => {
    const sup = await start(t, options);
    const before = made.count;
    const error = await failure(sup.run(listing, 'plain'));
    t.equal(Object.getPrototypeOf(error), BadDocument.prototype);
    t.strictSame([error.message, error.describe(), Object.keys(error)], ['bad line 3', 'at 3', []]);
    t.equal(made.count - before, WORKERS.includes(place) ? 0 : 1);

    t.ok((await failure(sup.run(listing, 'caused'))).cause.errors[0] instanceof BadDocument, 'causes too');
    t.ok((await failure(sup.run(listing, 'subclass'))) instanceof BadDocument, 'the nearest that is listed');
    const namesake = await failure(sup.run(listing, 'namesake'));
    t.strictSame([namesake instanceof BadDocument, namesake instanceof AppError], [false, true]);
  });

  t.test(`${place}: the supervisor's classes count for every task, and retry.on sees them`, async (t) => {
    const sup = await start(t, { ...options, errors: [Outage, createError.NotFound] });
    t.ok((await failure(sup.run(silent, 'http'))) instanceof createError.HttpError);
    const retry = { attempts: 2, backoff: { initial: 0 }, on: (error) => error instanceof Outage };
    t.equal((await sup.spawn(silent, 'outage', { retry }).outcome).attempts, 2);
    t.equal((await sup.spawn(silent, 'plain', { retry }).outcome).attempts, 1);
  });

  t.test(`${place}: inherited data and hidden fields cross, and stay out of JSON`, async (t) => {
    const sup = await start(t, options);
    const http = await failure(sup.run(silent, 'http'));
    t.strictSame([http.status, http.expose, http.name], [404, true, 'NotFoundError']);
    t.equal(JSON.stringify(http), JSON.stringify(createError(404)));
    t.equal((await failure(sup.run(silent, 'plain'))).line, 3);
    t.match((await failure(sup.run(silent, 'zod'))).issues, [{ code: 'invalid_type', path: ['id'] }]);
    const invalid = await failure(sup.run(listing, 'zod'));
    t.ok(invalid instanceof z.ZodError && invalid instanceof Error);
  });

  t.test(`${place}: a parent gets its child's classes and its own, and passes them on`, async (t) => {
    const sup = await start(t, { ...options, errors: [BadDocument] });
    for (const isolation of ['auto', ...PLACES]) {
      t.equal(await sup.run(parent, { kind: 'plain', isolation }), 'BadDocument', isolation);
      t.equal(await sup.run(parent, { kind: 'outage', isolation }), 'Outage', isolation);
      t.ok(
        (await failure(sup.run(parent, { kind: 'plain', isolation, rethrow: true }))) instanceof BadDocument,
      );
    }
  });
}

t.test('a class that nobody lists arrives as the built-in class that it extends', async (t) => {
  const sup = await start(t, on('thread'));
  t.equal(Object.getPrototypeOf(await failure(sup.run(silent, 'outage'))), TypeError.prototype);
});

t.test('importTask and actors take classes too', async (t) => {
  const children = [onThread, inProcess].map((actor) => ({ id: actor.name, actor }));
  const sup = await start(t, { children, errors: [Outage] });
  const imported = importTask(new URL('../../fixtures/errors.js', import.meta.url), {
    errors: [BadDocument],
  });
  t.ok((await failure(sup.run(imported, 'plain'))) instanceof BadDocument);
  for (const actor of WORKERS) {
    const raise = (kind) => failure(sup.actor(actor).raise(kind));
    t.ok((await raise('plain')) instanceof BadDocument && (await raise('outage')) instanceof Outage);
    t.notOk((await raise('namesake')) instanceof BadDocument);
    t.equal(await sup.run(parent, { kind: 'outage', actor }, { isolation: 'thread' }), 'Outage');
  }
});

t.test('a bad list is refused where it is given', async (t) => {
  const takers = [
    (errors) => defineTask({ name: 'task', run() {}, errors }),
    (errors) => importTask('/worker.js', { errors }),
    (errors) => defineActor({ name: 'actor', module: import.meta.url, create: () => ({}), errors }),
    (errors) => defineAgent({ name: 'agent', model: () => {}, errors }),
    (errors) => remoteAgent({ name: 'far', description: 'Far away.', url: 'http://127.0.0.1:1', errors }),
    (errors) => createSupervisor({ errors }).then((sup) => sup.stop()),
  ];
  const twin = () => class Twin extends Error {};
  for (const take of takers) {
    const refused = (errors, message) =>
      t.rejects(async () => take(errors), { code: 'ERR_INVALID_OPTION', message });
    await take([BadDocument, BadDocument]);
    await refused(BadDocument, /"errors" must be an array/);
    await refused([AppError, Map], /"errors\[1\]" must be a class that extends Error/);
    await refused([twin(), twin()], /two classes named "Twin"/);
  }
});
