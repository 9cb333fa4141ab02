import type * as Yaml from 'yaml';
import { isRecord, suggest } from '../../../supervisor/base/options.js';
import { put, type Data, type Fields } from '../values/data.js';
import { LIMITS, MIB } from '../limits.js';
import type { TextRange } from './location.js';
import type { Source } from './source.js';

export const TOO_DEEP = `This nests deeper than the limit of ${LIMITS.depth} levels. Flatten it.`;
export const UNQUOTED = 'YAML reads a value that starts with {{ as a map. Put it in quotes: "{{ … }}".';

/** About what a value takes when written out, apart from its text. */
const NODE_BYTES = 8;

interface Read {
  readonly value: Data;
  readonly range: TextRange;
  /** Its size and nesting with every alias written out. */
  readonly bytes: number;
  readonly depth: number;
}

type YamlNode = Yaml.ParsedNode | null;

/** Turns a YAML tree into data, and keeps where each value was written. An alias shares its anchor's value. */
export class TreeReader {
  readonly #anchors = new Map<string, Read | 'unfinished'>();
  #aliasBytes = 0;

  constructor(
    private readonly yaml: typeof Yaml,
    private readonly source: Source,
  ) {}

  /** `at` stands in for the position of a value that is left out. */
  read(node: YamlNode, at: number): Read {
    const { yaml } = this;
    if (!node) return { value: null, range: { start: at, end: at }, bytes: NODE_BYTES, depth: 0 };
    const range = { start: node.range[0], end: node.range[1] };
    if (yaml.isAlias(node)) return this.#alias(node.source, range);

    if (node.anchor) this.#anchors.set(node.anchor, 'unfinished');
    const read = yaml.isMap(node)
      ? this.#map(node, range)
      : yaml.isSeq(node)
        ? this.#list(node.items, range)
        : this.#scalar(node, range);
    if (read.depth > LIMITS.depth) this.source.refuse(range.start, TOO_DEEP);
    if (node.anchor) this.#anchors.set(node.anchor, read);
    return read;
  }

  #alias(name: string, { start }: TextRange): Read {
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

  #scalar({ value, source: written }: Yaml.Scalar.Parsed, range: TextRange): Read {
    const isNumber = typeof value === 'bigint' || typeof value === 'number';
    if (isNumber && !(typeof value === 'bigint' ? Number.isSafeInteger : Number.isFinite)(Number(value)))
      this.source.report(
        range.start,
        `The number ${written} cannot be held exactly. Put it in quotes, as text.`,
      );
    return {
      value: isNumber ? Number(value) : (value as Data),
      range,
      bytes: NODE_BYTES + written.length,
      depth: 0,
    };
  }

  #list(nodes: readonly YamlNode[], range: TextRange): Read {
    const items = nodes.map((node) => this.read(node, range.start));
    const children = new Map(items.map((item, index) => [index, { ...item.range, key: undefined }]));
    return container(
      items.map(({ value }) => value),
      { ...range, children },
      items,
    );
  }

  #map({ items }: Yaml.YAMLMap.Parsed, range: TextRange): Read {
    const fields: Fields = {};
    const children = new Map<string, TextRange>();
    const written = new Map<string, number>();
    const parts: Read[] = [];
    for (const pair of items) {
      const at = pair.key?.range[0] ?? range.start;
      const key = this.#key(pair.key, range);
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
        children.set(key, { ...part.range, key: at });
      }
    }
    return container(fields, { ...range, children }, parts);
  }

  #key(node: YamlNode, map: TextRange): string {
    const { value, range } = this.read(node, map.start);
    if (typeof value === 'object' && value !== null) {
      const isTemplate = this.source.text.startsWith('{{', map.start);
      this.source.refuse(isTemplate ? map.start : range.start, isTemplate ? UNQUOTED : 'A key must be text.');
    }
    // As it was written, so that the key 1.10 does not become "1.1".
    return this.yaml.isScalar(node) ? node.source : String(value);
  }

  /** `<<: *defaults`. A key that is already there wins. */
  #merge({ value, range }: Read, at: number, fields: Fields, children: Map<string, TextRange>): void {
    for (const [index, map] of (Array.isArray(value) ? value : [value]).entries()) {
      if (!isRecord(map)) return this.source.report(at, 'What "<<" merges must be a map, or a list of maps.');
      const from = Array.isArray(value) ? range.children!.get(index)! : range;
      for (const [key, field] of Object.entries(map)) {
        if (children.has(key)) continue;
        put(fields, key, field);
        children.set(key, from.children!.get(key)!);
      }
    }
  }
}

function container(value: Data, range: TextRange, parts: readonly Read[]): Read {
  const bytes = parts.reduce((sum, part) => sum + part.bytes, NODE_BYTES);
  return {
    value,
    range,
    bytes,
    depth: 1 + parts.reduce((deepest, part) => Math.max(deepest, part.depth), 0),
  };
}
