import type * as Yaml from 'yaml';
import { isRecord, suggest } from '../../../supervisor/base/options.js';
import { put, type Data, type Fields } from '../data.js';
import { LIMITS, MIB } from '../limits.js';
import type { Span } from './site.js';
import type { Source } from './source.js';

export const TOO_DEEP = `This nests deeper than the limit of ${LIMITS.depth} levels. Flatten it.`;
export const UNQUOTED = 'YAML reads a value that starts with {{ as a map. Put it in quotes: "{{ … }}".';

/** About what a value takes when written out, apart from its text. */
const NODE_BYTES = 8;

interface Read {
  readonly value: Data;
  readonly span: Span;
  /** Its size and nesting with every alias written out. */
  readonly bytes: number;
  readonly depth: number;
}

type Node = Yaml.ParsedNode | null;

/** Turns a YAML tree into data, and keeps where each value was written. An alias shares its anchor's value. */
export class TreeReader {
  readonly #anchors = new Map<string, Read | 'unfinished'>();
  #aliasBytes = 0;

  constructor(
    private readonly yaml: typeof Yaml,
    private readonly source: Source,
  ) {}

  /** `at` stands in for the position of a value that is left out. */
  read(node: Node, at: number): Read {
    const { yaml } = this;
    if (!node) return { value: null, span: { start: at, end: at }, bytes: NODE_BYTES, depth: 0 };
    const span = { start: node.range[0], end: node.range[1] };
    if (yaml.isAlias(node)) return this.#alias(node.source, span);

    if (node.anchor) this.#anchors.set(node.anchor, 'unfinished');
    const read = yaml.isMap(node)
      ? this.#map(node, span)
      : yaml.isSeq(node)
        ? this.#list(node.items, span)
        : this.#scalar(node, span);
    if (read.depth > LIMITS.depth) this.source.refuse(span.start, TOO_DEEP);
    if (node.anchor) this.#anchors.set(node.anchor, read);
    return read;
  }

  #alias(name: string, { start }: Span): Read {
    const read = this.#anchors.get(name);
    if (read === 'unfinished') this.source.refuse(start, `The alias *${name} is inside its own anchor.`);
    if (!read) {
      const hint =
        this.#anchors.size > 0 ? suggest(name, [...this.#anchors.keys()]) : 'If it is text, quote it.';
      this.source.refuse(start, `No anchor &${name} comes before this alias. ${hint}`);
    }
    if ((this.#aliasBytes += read.bytes) > LIMITS.aliasBytes)
      this.source.refuse(
        start,
        `Aliases expand to more than the limit of ${LIMITS.aliasBytes / MIB} MiB. Use fewer.`,
      );
    return read;
  }

  #scalar({ value, source: written }: Yaml.Scalar.Parsed, span: Span): Read {
    const isNumber = typeof value === 'bigint' || typeof value === 'number';
    if (isNumber && !(typeof value === 'bigint' ? Number.isSafeInteger : Number.isFinite)(Number(value)))
      this.source.report(
        span.start,
        `The number ${written} cannot be held exactly. Put it in quotes, as text.`,
      );
    return {
      value: isNumber ? Number(value) : (value as Data),
      span,
      bytes: NODE_BYTES + written.length,
      depth: 0,
    };
  }

  #list(nodes: readonly Node[], span: Span): Read {
    const items = nodes.map((node) => this.read(node, span.start));
    const children = new Map(items.map((item, index) => [index, { ...item.span, key: undefined }]));
    return container(
      items.map(({ value }) => value),
      { ...span, children },
      items,
    );
  }

  #map({ items }: Yaml.YAMLMap.Parsed, span: Span): Read {
    const fields: Fields = {};
    const children = new Map<string, Span>();
    const written = new Map<string, number>();
    const parts: Read[] = [];
    for (const pair of items) {
      const at = pair.key?.range[0] ?? span.start;
      const key = this.#key(pair.key, span);
      const part = this.read(pair.value, at);
      parts.push({ ...part, bytes: part.bytes + key.length });

      if (key === '<<' && this.source.text[at] === '<') {
        this.#merge(part, at, fields, children);
      } else if (written.has(key)) {
        const { line } = this.source.position(written.get(key)!);
        this.source.report(
          at,
          `The key ${JSON.stringify(key)} is already set on line ${line}. Remove or rename one.`,
        );
      } else {
        written.set(key, at);
        put(fields, key, part.value);
        children.set(key, { ...part.span, key: at });
      }
    }
    return container(fields, { ...span, children }, parts);
  }

  #key(node: Node, map: Span): string {
    const { value, span } = this.read(node, map.start);
    if (typeof value === 'object' && value !== null) {
      const isTemplate = this.source.text.startsWith('{{', map.start);
      this.source.refuse(isTemplate ? map.start : span.start, isTemplate ? UNQUOTED : 'A key must be text.');
    }
    // As it was written, so that the key 1.10 does not become "1.1".
    return this.yaml.isScalar(node) ? node.source : String(value);
  }

  /** `<<: *defaults`. A key that is already there wins. */
  #merge({ value, span }: Read, at: number, fields: Fields, children: Map<string, Span>): void {
    for (const [index, map] of (Array.isArray(value) ? value : [value]).entries()) {
      if (!isRecord(map)) return this.source.report(at, 'What "<<" merges must be a map, or a list of maps.');
      const from = Array.isArray(value) ? span.children!.get(index)! : span;
      for (const [key, field] of Object.entries(map)) {
        if (children.has(key)) continue;
        put(fields, key, field);
        children.set(key, from.children!.get(key)!);
      }
    }
  }
}

function container(value: Data, span: Span, parts: readonly Read[]): Read {
  const bytes = parts.reduce((sum, part) => sum + part.bytes, NODE_BYTES);
  return { value, span, bytes, depth: 1 + parts.reduce((deepest, part) => Math.max(deepest, part.depth), 0) };
}
