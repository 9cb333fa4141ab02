/** Source maps for the witness, which cannot use Node's way to them. Nothing here runs a regular expression. */
import { readFileSync } from 'node:fs';
import { SourceMap, type SourceMapPayload } from 'node:module';
import type { Position } from '../../wire/sighting.js';

/** What `findSourceMap` closes over, from Node 20 to 26. Should that change, stacks only lose their mapping. */
export interface NodesScope {
  getModuleSourceMapCache?(): { get(url: string): CacheEntry | undefined };
}

/** Node 26 reads the `data` only when it first needs it. */
interface CacheEntry {
  readonly data?: SourceMapPayload | null;
  readonly sourceMapURL?: string;
}

interface ReadMap {
  readonly map: SourceMap;
  readonly sourceRoot: string;
  /** What its sources are relative to. */
  readonly base: string;
}

const maps = new WeakMap<CacheEntry, ReadMap>();

/** Null if the file has no map that can be read. */
export function findOriginal([url, line, column]: Position, scope: NodesScope): Position | null {
  try {
    const cached = scope.getModuleSourceMapCache?.().get(url);
    if (!cached) return null;
    if (!maps.has(cached)) maps.set(cached, read(cached, url));
    const { map, sourceRoot, base } = maps.get(cached)!;
    const entry = map.findEntry(line - 1, column - 1);
    if (!('originalSource' in entry) || !entry.originalSource) return null;
    const source = new URL(sourceRoot + entry.originalSource, base).href;
    return [source, entry.originalLine + 1, entry.originalColumn + 1];
  } catch {
    return null;
  }
}

function read({ data, sourceMapURL = '' }: CacheEntry, url: string): ReadMap {
  if (data) return { map: new SourceMap(data), sourceRoot: '', base: url };
  const isInline = sourceMapURL.startsWith('data:');
  const base = isInline ? url : new URL(sourceMapURL, url).href;
  const bytes = isInline
    ? Buffer.from(sourceMapURL.slice(sourceMapURL.indexOf(',') + 1), 'base64')
    : readFileSync(new URL(base));
  const payload = JSON.parse(bytes.toString()) as SourceMapPayload;
  return { map: new SourceMap(payload), sourceRoot: payload.sourceRoot || '', base };
}
