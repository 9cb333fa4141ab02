/**
 * A shape is an object's list of keys. Each tape spells a shape out once, and both sides remember the ones that recur:
 * the writer so as to recognise them, and the reader so as to build their objects quickly. Both memories are bounded,
 * and start afresh when they are full.
 */
const MOST_KEYS = 128;
const LONGEST_KEY = 128;
const MOST_NODES = 2048;
/** For a shape that is rarer than this, spelling it out costs more than it saves. */
const LEAST_SIGHTINGS = 8;
const MOST_BUILDERS = 1024;
/** Compiling costs about as much as building this many objects key by key. */
const COMPILE_AFTER = 200;

/** A node in the writer's tree of keys. It stands for the keys on the way to it. */
export class Shape {
  /** The tape that it was last spelt out in, and its number there. */
  tape = 0;
  number = 0;
  #spelling: string | undefined;
  #sightings = 0;
  /** The branch that was last taken, which is usually the only one. */
  #key = '';
  #next: Shape | undefined;
  #branches: Map<string, Shape> | undefined;

  /**
   * Undefined until it has been seen a few times: each sighting adds one node. So keys that are really data, such as
   * ids, cost one node for each object and not one for each key.
   */
  static of(keys: string[]): Shape | undefined {
    if (keys.length > MOST_KEYS) return undefined;
    let shape = root;
    for (let i = 0; i < keys.length; i++) {
      const key = keys[i]!;
      if ((shape.#key !== key || !shape.#next) && !shape.#turnTo(key)) return undefined;
      shape = shape.#next!;
    }
    if (shape.#sightings === LEAST_SIGHTINGS) return shape;
    shape.#sightings++;
    return undefined;
  }

  /** Its `keys` as text. From now on it is shape `number` of `tape`. */
  spellOut(keys: string[], tape: number, number: number): string {
    this.tape = tape;
    this.number = number;
    return (this.#spelling ??= JSON.stringify(keys));
  }

  /** Makes `key` the present branch, and says whether it was there already. */
  #turnTo(key: string): boolean {
    if (key.length > LONGEST_KEY) return false;
    if (this.#next) this.#branches ??= new Map([[this.#key, this.#next]]);
    const known = this.#branches?.get(key);
    this.#key = key;
    this.#next = known ?? new Shape();
    if (known) return true;
    this.#branches?.set(key, this.#next);
    if (++nodes > MOST_NODES) [root, nodes] = [new Shape(), 0];
    return false;
  }
}

let root = new Shape();
let nodes = 0;

const builders = new Map<string, Builder>();
let latest: Builder | undefined;

type Build = (next: () => unknown) => object;

/** The reader's side of a shape. */
export class Builder {
  readonly keys: string[];
  /** Makes an object from the values that `next` gives, several times faster than setting its keys. */
  build: Build | undefined = undefined;
  /** Whether its keys can simply be assigned. One that is inherited could run a setter, or be frozen. */
  readonly assignable: boolean;
  #uses = 0;

  private constructor(private readonly spelling: string) {
    this.keys = JSON.parse(spelling) as string[];
    this.assignable = !this.keys.some((key) => key in Object.prototype);
  }

  static of(spelling: string): Builder {
    if (latest?.spelling === spelling) return latest;
    let builder = builders.get(spelling);
    if (!builder) {
      if (builders.size === MOST_BUILDERS) builders.clear();
      // Spelt anew, as a slice would keep some of its tape's text for good.
      builder = new Builder(JSON.stringify(JSON.parse(spelling)));
      builders.set(builder.spelling, builder);
    }
    return (latest = builder);
  }

  /** Call for each object that is made without `build`. */
  used(): void {
    if (++this.#uses === COMPILE_AFTER) this.build = compile(this.keys);
  }
}

/** A key is anyone's text. It enters the code only as a JSON string, which is also a string in JavaScript. */
function compile(keys: string[]): Build | undefined {
  // In brackets, `__proto__` is a key like any other.
  const fields = keys.map((key) => `${key === '__proto__' ? '["__proto__"]' : JSON.stringify(key)}: next()`);
  try {
    // eslint-disable-next-line @typescript-eslint/no-implied-eval
    return new Function('next', `return { ${fields.join()} }`) as Build;
  } catch {
    // Under --disallow-code-generation-from-strings.
    return undefined;
  }
}
