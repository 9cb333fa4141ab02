/** Finds the variables that an expression uses and does not declare. QuickJS exposes no syntax tree, so acorn makes one. */
import { parse, type AnyNode } from 'acorn';
import { analyze } from 'eslint-scope';

/** One use of `this` or of a free variable, such as `inputs` in `inputs.file`. */
export interface Reference {
  readonly name: string;
  /** The field that is read from it, if that is known without running anything. */
  readonly field: string | undefined;
  /** As it is written, with its field. */
  readonly text: string;
  /** Where `text` starts in the expression. */
  readonly offset: number;
  /** `shorthand` is `{ name }`. `typeof` is anywhere in its operand. */
  readonly form: 'plain' | 'shorthand' | 'typeof';
  /** Whether the expression also declares or assigns this name, or has it as a keyword or in a regular expression. */
  readonly ambiguous: boolean;
  /** Whether every evaluation has to find the variable, unless something throws first. */
  readonly required: boolean;
}

/** What a node's ancestors say about it. */
interface Visit {
  readonly node: AnyNode;
  readonly parent: AnyNode | undefined;
  /** A function or a class has given `this` another meaning. */
  readonly hasOwnThis: boolean;
  readonly mayBeSkipped: boolean;
  readonly inTypeof: boolean;
}

/** As in the sandbox, it is the result of a strict function. */
const OPENING = `'use strict'; return (`;

/**
 * The references in an expression that QuickJS has compiled, in the order in which they are written. Undefined if
 * acorn disagrees about the syntax, or if the tree is too deep for the stack.
 */
export function findReferences(source: string): Reference[] | undefined {
  try {
    return referencesIn(`${OPENING}${source}\n);`);
  } catch (error) {
    if (error instanceof SyntaxError || error instanceof RangeError) return undefined;
    throw error;
  }
}

function referencesIn(code: string): Reference[] {
  const program = parse(code, { ecmaVersion: 'latest', sourceType: 'commonjs', ranges: true });
  const { free, rebound } = resolveNames(program);
  const visits = [...walk(program)];
  const ambiguous = new Set([...rebound, ...visits.flatMap(({ node }) => wordsOf(node))]);
  const references: Reference[] = [];
  for (const { node, parent, hasOwnThis, mayBeSkipped, inTypeof } of visits) {
    if (node.type === 'ThisExpression' ? hasOwnThis : node.type !== 'Identifier' || !free.has(node)) continue;
    const name = node.type === 'Identifier' ? node.name : 'this';
    const field = fieldOf(node, parent);
    references.push({
      name,
      field,
      text: code.slice(node.start, field === undefined ? node.end : parent!.end),
      offset: node.start - OPENING.length,
      form: inTypeof ? 'typeof' : parent?.type === 'Property' && parent.shorthand ? 'shorthand' : 'plain',
      ambiguous: ambiguous.has(name),
      required: !mayBeSkipped && !isTypeof(parent),
    });
  }
  return references.sort((a, b) => a.offset - b.offset);
}

/** The identifiers that are free, and the names that are declared or assigned. */
function resolveNames(program: AnyNode): { free: Set<object>; rebound: Set<string> } {
  const { globalScope, scopes } = analyze(program as Parameters<typeof analyze>[0], {
    ecmaVersion: 2022,
    impliedStrict: true,
    // In strict code, eval cannot declare anything around it.
    ignoreEval: true,
    fallback: 'iteration',
  });
  const { through } = globalScope!;
  const declared = scopes.flatMap(({ variables }) => variables.map(({ name }) => name));
  const assigned = through.filter((use) => use.isWrite()).map(({ identifier }) => identifier.name);
  return {
    free: new Set(through.map(({ identifier }) => identifier)),
    rebound: new Set([...declared, ...assigned]),
  };
}

function* walk(root: AnyNode): Generator<Visit> {
  const pending: Visit[] = [
    { node: root, parent: undefined, hasOwnThis: false, mayBeSkipped: false, inTypeof: false },
  ];
  for (let visit; (visit = pending.pop());) {
    yield visit;
    const { node: parent, hasOwnThis, mayBeSkipped, inTypeof } = visit;
    for (const node of Object.values(parent).flat().filter(isNode)) {
      pending.push({
        node,
        parent,
        hasOwnThis: hasOwnThis || bindsThis(parent, node),
        mayBeSkipped: mayBeSkipped || maySkip(parent, node),
        inTypeof: inTypeof || isTypeof(parent),
      });
    }
  }
}

function isNode(value: unknown): value is AnyNode {
  return typeof value === 'object' && value !== null && 'type' in value;
}

function isTypeof(node: AnyNode | undefined): boolean {
  return node?.type === 'UnaryExpression' && node.operator === 'typeof';
}

function bindsThis(parent: AnyNode, child: AnyNode): boolean {
  if (parent.type === 'PropertyDefinition') return child === parent.value;
  return ['FunctionExpression', 'FunctionDeclaration', 'StaticBlock'].includes(parent.type);
}

/** Whether `parent` can be evaluated without `child`. Statements need no case, as they are all inside one of these. */
function maySkip(parent: AnyNode, child: AnyNode): boolean {
  switch (parent.type) {
    case 'ConditionalExpression':
      return child !== parent.test;
    case 'LogicalExpression':
    case 'AssignmentExpression':
    case 'AssignmentPattern':
      return child === parent.right;
    default:
      return ['ChainExpression', 'ArrowFunctionExpression', 'FunctionExpression', 'ClassBody'].includes(
        parent.type,
      );
  }
}

/** The words in a node's own syntax that could also name a variable. */
function wordsOf(node: AnyNode): string[] {
  if (node.type === 'Literal') return node.regex ? node.raw!.split(/\W+/) : [];
  if (node.type === 'ForOfStatement') return node.await ? ['of', 'await'] : ['of'];
  if (node.type === 'AwaitExpression') return ['await'];
  if (node.type === 'Property') return node.kind === 'init' ? [] : [node.kind];
  return 'async' in node && node.async ? ['async'] : [];
}

function fieldOf(node: AnyNode, parent: AnyNode | undefined): string | undefined {
  if (parent?.type !== 'MemberExpression' || parent.object !== node) return undefined;
  const { computed, property } = parent;
  if (!computed) return property.type === 'Identifier' ? property.name : undefined;
  return property.type === 'Literal' && typeof property.value === 'string' ? property.value : undefined;
}
