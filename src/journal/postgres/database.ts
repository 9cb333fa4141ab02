import { Socket } from 'node:net';
import type { ClientConfig, Pool, PoolClient } from 'pg';
import { ignore } from '../../../supervisor/base/deferred.js';
import { lazyPeer } from '../../shared/peer.js';
import { newerFormat, notAJournal, unavailable } from '../errors.js';
import type { Database, Dialect, Hold, Statement } from '../store/database.js';
import { FORMAT, tablesIn, type Entry } from '../store/schema.js';
import { Presence } from './presence.js';

export interface PostgresSettings {
  readonly url: string;
  readonly schema: string;
  readonly connections: number;
  readonly leaseMs: number;
}

const importPg = lazyPeer('postgresJournal()', ['pg'], () => import('pg'));

const OLDEST_SERVER = 14;
const CONNECT_MS = 10_000;
const QUERY_MS = 30_000;
/** When the server has restarted, every host has lost its lock. They get this long to take it again. */
const RETURN_SECONDS = 2;

/** A journal in one schema of a Postgres database. */
export class PostgresDatabase implements Database {
  readonly name: string;
  readonly dialect: Dialect;
  readonly shared = true;
  readonly #sockets = new Set<Socket>();
  /** The connections that have been given their settings. */
  readonly #ready = new WeakSet<PoolClient>();
  /** The name under which each statement is prepared. */
  readonly #names = new Map<string, string>();
  #pool: Pool | undefined;
  #presence: Presence | undefined;
  #closed: Promise<unknown> | undefined;

  constructor(private readonly settings: PostgresSettings) {
    this.name = `"${settings.schema}" at ${addressOf(settings.url)}`;
    this.dialect = {
      prefix: `"${settings.schema}".`,
      skipLocked: 'FOR UPDATE SKIP LOCKED',
      among: (parameter) => `= ANY(${parameter}::text[])`,
      holderHasGone: `pg_postmaster_start_time() < now() - interval '${RETURN_SECONDS} s' AND pg_try_advisory_xact_lock_shared(holder)`,
    };
  }

  get present(): boolean {
    return this.#presence?.present ?? false;
  }

  async open(host: number | undefined): Promise<void> {
    const { default: pg } = await importPg();
    const { url, connections, leaseMs } = this.settings;
    const config: ClientConfig = {
      connectionString: url,
      fallback_application_name: 'overtree',
      connectionTimeoutMillis: CONNECT_MS,
      query_timeout: QUERY_MS,
      keepAlive: true,
      stream: () => this.#newSocket(),
      // The application may have given `pg` other parsers.
      types: { getTypeParser: (oid: number) => PARSERS[oid] ?? String },
    };
    // An idle connection that breaks is dropped, and the next query says what is wrong.
    this.#pool = new pg.Pool({ ...config, max: connections }).on('error', ignore);
    const format = await this.#using((client) => this.#findFormat(client, host !== undefined));
    if (format === undefined) throw notAJournal(`the schema ${this.name}`, 'Check the URL and the schema.');
    if (format > FORMAT) throw newerFormat(this.name, format, FORMAT);
    if (host === undefined) return;
    this.#presence = new Presence(() => new pg.Client({ ...config, query_timeout: leaseMs }), host, leaseMs);
    await this.#presence.enter().catch((error: unknown) => Promise.reject(unavailable(this.name, error)));
  }

  query<Row>(...statement: Statement): Promise<Row[]> {
    return this.#using((client) => this.#run<Row>(client, statement));
  }

  transaction<Row>(...statements: Statement[]): Promise<Row[]> {
    return this.#using(async (client) => {
      const results: Row[][] = [];
      await client.query('BEGIN');
      for (const statement of statements) results.push(await this.#run(client, statement));
      await client.query('COMMIT');
      return results[0]!;
    });
  }

  /** The runs are locked against a change of hands until the entries are in, so their next holder reads them all. */
  async append(entries: readonly (readonly [Hold, Entry])[]): Promise<string[]> {
    const { prefix } = this.dialect;
    const holds = [...new Set(entries.map(([hold]) => hold))];
    const column = (name: keyof Entry): unknown[] => entries.map(([, entry]) => entry[name]);
    const held = await this.query<Hold>(
      `WITH held AS MATERIALIZED (
         SELECT uid FROM ${prefix}runs WHERE uid = ANY($1::text[]) AND epoch = ($2::integer[])[array_position($1, uid)] FOR SHARE),
       added AS (
         INSERT INTO ${prefix}entries (run, seq, path, kind, detail, at, value)
         SELECT * FROM unnest($3::text[], $4::integer[], $5::text[], $6::text[], $7::float8[], $8::float8[], $9::bytea[]) AS given (run)
         WHERE run IN (SELECT uid FROM held) ON CONFLICT DO NOTHING)
       SELECT uid FROM held`,
      holds.map(({ uid }) => uid),
      holds.map(({ epoch }) => epoch),
      entries.map(([{ uid }]) => uid),
      ...(['seq', 'path', 'kind', 'detail', 'at', 'value'] as const).map(column),
    );
    return held.map(({ uid }) => uid);
  }

  async close(): Promise<void> {
    await (this.#closed ??= Promise.all([this.#presence?.close(), this.#pool?.end()]));
    // They have said goodbye, and a server that has gone silent would never answer that.
    for (const socket of this.#sockets) socket.unref();
  }

  abort(): void {
    void this.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #newSocket(): Socket {
    const socket: Socket = new Socket().once('close', () => this.#sockets.delete(socket));
    this.#sockets.add(socket);
    return socket;
  }

  /** A connection that has seen an error is closed, which also ends its transaction. */
  async #using<Result>(work: (client: PoolClient) => Promise<Result>): Promise<Result> {
    let client: PoolClient | undefined;
    try {
      client = await this.#pool!.connect();
      if (!this.#ready.has(client)) await this.#prepare(client);
      const result = await work(client);
      client.release();
      return result;
    } catch (error) {
      client?.release(true);
      throw unavailable(this.name, error);
    }
  }

  /** A plan that is made while a table is small is kept as it grows, so the planner is told to use the indexes anyway. */
  async #prepare(client: PoolClient): Promise<void> {
    client.on('error', ignore);
    await client.query(`
      SET enable_seqscan = off; SET jit = off; SET bytea_output = hex; SET extra_float_digits = 3;
      SET default_transaction_isolation = 'read committed';
      SET idle_in_transaction_session_timeout = ${Math.ceil(this.settings.leaseMs)};
      SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`);
    this.#ready.add(client);
  }

  async #run<Row>(client: PoolClient, [text, ...values]: Statement): Promise<Row[]> {
    if (!this.#names.has(text)) this.#names.set(text, `overtree ${this.#names.size}`);
    return (await client.query({ name: this.#names.get(text), text, values })).rows as Row[];
  }

  /** Makes the tables if it `may`, and they are missing. A role that only uses them needs no right to create any. */
  async #findFormat(client: PoolClient, may: boolean): Promise<number | undefined> {
    const { schema } = this.settings;
    const { prefix } = this.dialect;
    const first = async (sql: string, ...values: unknown[]): Promise<unknown> =>
      Object.values((await client.query<object>(sql, values)).rows[0] ?? {})[0];
    const exists = (): Promise<unknown> =>
      first(`SELECT 1 FROM pg_tables WHERE schemaname = $1 AND tablename = 'overtree'`, schema);

    const server = Math.floor(Number(await first('SHOW server_version_num')) / 10_000);
    if (server < OLDEST_SERVER)
      throw new Error(`it needs Postgres ${OLDEST_SERVER} or later, and this is ${server}`);
    if (!(await exists())) {
      if (!may) return undefined;
      // Hosts that start together take turns.
      await client.query('BEGIN');
      await client.query(`SELECT pg_advisory_xact_lock(hashtext('overtree'), hashtext($1))`, [schema]);
      if (!(await first('SELECT 1 FROM pg_namespace WHERE nspname = $1', schema)))
        await client.query(`CREATE SCHEMA "${schema}"`);
      if (!(await exists())) for (const sql of tablesIn(prefix, 'BYTEA')) await client.query(sql);
      await client.query('COMMIT');
    }
    return (await first(`SELECT format FROM ${prefix}overtree`)) as number | undefined;
  }
}

/** By the number of a type: bytea, integer and double precision. The rest are text. */
const PARSERS: Partial<Record<number, (text: string) => unknown>> = {
  17: (text) => Buffer.from(text.slice(2), 'hex'),
  23: Number,
  701: Number,
};

/** The host, port and database of a URL, and nothing that could be a secret. */
function addressOf(url: string): string {
  const { host = '', pathname = '@', search = '', hash = '' } = URL.canParse(url) ? new URL(url) : {};
  // A password with a character that should have been escaped is taken for the port and what follows.
  return (pathname + search + hash).includes('@') ? 'its Postgres server' : (host || 'localhost') + pathname;
}
