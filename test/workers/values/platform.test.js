// A platform object arrives whole, or is refused.
import { AsyncLocalStorage } from 'node:async_hooks';
import { createHash, createSecretKey, X509Certificate } from 'node:crypto';
import { Resolver } from 'node:dns';
import { EventEmitter } from 'node:events';
import { openAsBlob, statSync, writeFileSync } from 'node:fs';
import { BlockList } from 'node:net';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';
import { rootCertificates } from 'node:tls';
import { MIMEType } from 'node:util';
import { Script } from 'node:vm';
import t from 'tap';
import * as actors from '../../fixtures/actors.js';
import { code, echo, gate, script } from '../../fixtures/tasks.js';
import { failure, memoryLogger, on, start, tempDir, WORKERS } from '../../support/index.js';

const blockList = new BlockList();
blockList.addAddress('192.0.2.1');

/** Each with what shows that it is whole. */
const NATIVE = [
  [new X509Certificate(rootCertificates[0]), (it) => it.fingerprint],
  [createSecretKey('secret', 'utf8'), (it) => String(it.export())],
  [blockList, (it) => it.check('192.0.2.1')],
];

const OPAQUE = [
  new URL('http://example.com/'),
  Object.assign(new URL('http://example.com/'), { note: 'a field of its own' }),
  new (class Link extends URL {
    rel = 'next';
  })('http://example.com/'),
  new Headers({ a: '1' }),
  new Response('body'),
  new AbortController(),
  new Resolver(),
  new MIMEType('text/plain'),
  new StringDecoder(),
  new Script('1'),
  new AsyncLocalStorage(),
  new Intl.NumberFormat(),
  new Proxy(new Date(), {}),
  createHash('sha1'),
  Readable.from([]),
  [].values(),
];

for (const place of WORKERS) {
  t.test(`${place}: no platform object is emptied`, async (t) => {
    const sup = await start(t, on(place));
    const refused = { code: 'ERR_NOT_CLONEABLE', path: 'input.value', message: /is an instance of \w/ };
    for (const value of OPAQUE) await t.rejects(sup.run(echo, { value }), refused, value.constructor.name);
    for (const [value, show] of NATIVE) {
      if (place === 'thread') t.equal(show(await sup.run(echo, value)), show(value));
      else await t.rejects(sup.run(echo, { value }), refused);
    }
  });

  t.test(
    `${place}: an instance of one's own class is its fields, even under a platform's name`,
    async (t) => {
      const sup = await start(t, on(place));
      const classes = [
        class Request {
          id = 1;
        },
        class Hash {
          id = 1;
        },
        class Bus extends EventEmitter {
          id = 1;
        },
        class Target extends EventTarget {
          id = 1;
        },
      ];
      for (const Own of classes) t.equal((await sup.run(echo, new Own())).id, 1, Own.name);
      t.equal(
        (await sup.run(echo, statSync(import.meta.filename))).size,
        statSync(import.meta.filename).size,
      );
    },
  );

  t.test(`${place}: a Blob or a File crosses whole, every way that a value can`, async (t) => {
    const sup = await start(t, { ...on(place), children: [{ id: 'actor', actor: actors[place] }] });
    const text = 'contents '.repeat(50_000);
    const file = new File([text], 'notes.txt', { type: 'text/plain', lastModified: 5 });
    const isWhole = async (copy, how) =>
      t.strictSame(
        [copy instanceof File, copy.name, copy.type, copy.lastModified, (await copy.text()) === text],
        [true, 'notes.txt', 'text/plain', 5, true],
        how,
      );

    const [first, second, empty] = await sup.run(echo, [file, file, new Blob([])]);
    await isWhole(first, 'there and back');
    t.ok(first === second && empty.size === 0 && !(empty instanceof File));
    await isWhole(await sup.actor('actor').echo(file), 'through an actor');
    const waiting = sup.spawn(gate);
    waiting.send(file);
    await isWhole(await waiting.result, 'as a message');
    for (const isolation of WORKERS) {
      const viaChild = (ctx, { echo }, { file, isolation }) => ctx.run(echo, file, { isolation });
      await isWhole(
        await sup.run(script, code(viaChild, { file, isolation })),
        `through a ${isolation} child`,
      );
    }

    const emitting = sup.spawn(
      script,
      code((ctx, _, file) => [file, 'after'].forEach((it) => ctx.emit('it', it)), file),
    );
    const events = [];
    for await (const { type, data } of emitting.events()) if (type === 'task.event') events.push(data);
    await isWhole(events[0], 'as an event');
    t.equal(events[1], 'after');
  });

  t.test(
    `${place}: a Blob of a file crosses, and fails only its own call if the file has changed`,
    async (t) => {
      const sup = await start(t, on(place));
      const path = join(tempDir(t), 'upload');
      writeFileSync(path, 'first');
      const blob = await openAsBlob(path);
      t.equal(await (await sup.run(echo, blob)).text(), 'first');
      t.equal(await (await sup.run(echo, new File([blob.slice(1, 3)], 'part'))).text(), 'ir');
      writeFileSync(path, 'and then changed');
      const [error, next] = await Promise.all([failure(sup.run(echo, blob)), sup.run(echo, 'next')]);
      t.match(error, { code: 'ERR_NOT_CLONEABLE', message: /its file has changed/ });
      t.equal(next, 'next');
    },
  );

  t.test(`${place}: log lines do not wait behind a Blob, and events that do are bounded`, async (t) => {
    const logger = memoryLogger();
    const sup = await start(t, { ...on(place), logger });
    const dying = (ctx) => (ctx.emit('file', new Blob(['x'])), ctx.log.info('last words'), process.exit(3));
    await t.rejects(sup.run(script, code(dying)), { code: 'ERR_WORKER_CRASH', exitCode: 3 });
    t.ok(logger.lines.some(({ message }) => message === 'last words'));

    const flood = (ctx) => {
      for (const blob = new Blob([Buffer.alloc(2 ** 25)]); ;) ctx.emit('file', blob);
    };
    await t.rejects(sup.run(script, code(flood)), { code: 'ERR_QUEUE_FULL', message: /Await something/ });
  });

  t.test(`${place}: a result that is a Blob is not lost to the task after it`, async (t) => {
    const sup = await start(t, on(place));
    const twoFaced = (_, __, fate) => (fate === 'exit' ? process.exit(1) : new Blob([fate]));
    for (let i = 0; i < 60; i++) await sup.run(script, code(twoFaced, ''));
    const [kept, crashed] = await sup.collect(
      ['kept', 'exit'].map((fate) => sup.spawn(script, code(twoFaced, fate))),
    );
    t.strictSame([await kept.value.text(), crashed.status], ['kept', 'crashed']);
  });
}
