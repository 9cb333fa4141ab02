import { systemClock, type Clock } from '../../supervisor/base/clock.js';
import { anything, boolean, limit, parseOptions, record, rule, text } from '../../supervisor/base/options.js';
import { TREE_RULES } from '../../supervisor/spec.js';
import { parseThresholds, type ClassifyFunction } from '../../workers/task/classify.js';
import { POLICY_RULES } from '../../workers/task/policy.js';
import { errorClasses, NO_CLASSES } from '../../workers/values/error-classes.js';
import { journalRule } from './journal.js';
import { loggerRule } from './observe/logs.js';

const LIMIT_RULES = { maxDepth: limit(0), maxDescendants: limit(0) };

const RULES = {
  ...TREE_RULES,
  name: text,
  pools: record,
  defaults: (value: unknown, name: string) => parseOptions(POLICY_RULES, value, name),
  errors: errorClasses,
  classify: anything,
  limits: (value: unknown, name: string) => parseOptions(LIMIT_RULES, value, name),
  logger: loggerRule,
  serial: boolean,
  journal: journalRule,
  clock: rule<Clock>('an object with now() and after(ms, callback)', (value) => {
    const { now, after } = Object(value) as Record<string, unknown>;
    return typeof now === 'function' && typeof after === 'function';
  }),
};

export type Settings = ReturnType<typeof parseSettings>;

export function parseSettings(options: unknown) {
  const {
    name = 'overtree',
    pools = {},
    defaults = {},
    errors = NO_CLASSES,
    classify,
    limits,
    logger,
    serial,
    journal,
    clock = systemClock,
    ...tree
  } = parseOptions(RULES, options);
  const overrule = typeof classify === 'function' ? (classify as ClassifyFunction) : undefined;
  return {
    name,
    pools,
    errors,
    placement: { defaults, overrule, thresholds: parseThresholds(overrule ? undefined : classify) },
    limits: { maxDepth: 8, maxDescendants: 100_000, ...limits },
    logger,
    serial: serial ?? (process.env.OVERTREE_DEBUG ?? '').split(',').includes('serial'),
    journal,
    clock,
    tree,
  };
}
