/**
 * The shape of a workflow file, as a JSON Schema. The validator walks this object, and assets/schema.json is
 * this object printed. Files that were valid once must stay valid: add fields, and never rename or remove one.
 */
import { DEFAULTS, LIMITS } from '../limits.js';
import { FORMAT_VERSION, OPERATIONS, VALUE_TYPES, type StepSpecs } from './format.js';

/** The part of JSON Schema that the validator understands, and in the ways that it is used here. */
export interface Schema {
  readonly $ref?: string;
  readonly description?: string;
  readonly default?: unknown;
  readonly type?: string | readonly string[];
  readonly enum?: readonly unknown[];
  /** Only ever "not blank". */
  readonly pattern?: '\\S';
  readonly minimum?: number;
  readonly maximum?: number;
  readonly items?: Schema;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly patternProperties?: Readonly<Record<string, Schema>>;
  readonly additionalProperties?: Schema | false;
  readonly required?: readonly string[];
  readonly dependencies?: Readonly<Record<string, readonly [string]>>;
  readonly oneOf?: readonly { readonly required: readonly [string] }[];
  /** A union, told apart by `type`. Editors give better help for this form than for `oneOf`. */
  readonly allOf?: readonly {
    readonly if: {
      readonly properties: { readonly type: { readonly const: string } };
      readonly required: ['type'];
    };
    readonly then: Schema;
  }[];
}

const text = (description: string): Schema => ({ description, type: 'string', pattern: '\\S' });
const count = (description: string): Schema => ({ description, type: 'integer', minimum: 1 });
const named = (description: string, each: Schema): Schema => ({
  description,
  type: 'object',
  additionalProperties: each,
});
const steps = (description: string): Schema => ({
  description,
  type: 'array',
  items: { $ref: '#/definitions/step' },
});

function fields(properties: Record<string, Schema>, ...required: string[]): Schema {
  return {
    type: 'object',
    properties,
    ...(required.length > 0 && { required }),
    additionalProperties: false,
  };
}

const note = text('For whoever reads the file.');
const valueType: Schema = { description: 'The type of the value.', enum: VALUE_TYPES };
const store = text('The state path, such as report.files, at which to keep the result.');
const items: Schema = {
  description: 'A list, or an expression that gives one.',
  type: ['string', 'array'],
  pattern: '\\S',
};
const condition: Schema = { description: 'An expression.', type: ['string', 'boolean'], pattern: '\\S' };
/** The runtime's timers reach 24 days. */
const seconds = (description: string): Schema => ({
  description,
  type: 'number',
  minimum: 0.001,
  maximum: 24 * 86_400,
});

const AGENT: Record<string, Schema> = {
  instructions: text("A template for the agent's system prompt."),
  tools: {
    description: 'The tasks that the agent may call.',
    type: 'array',
    items: text('The name of a task.'),
  },
  outputs: named('What the agent must report: for each name, a description, or a type and a description.', {
    ...fields({ type: valueType, description: text('Tells the model what to report.') }, 'type'),
    type: ['string', 'object'],
    pattern: '\\S',
  }),
  vars: {
    description: 'Values for {{name}} in the instructions of agents among the tools. Any text is a template.',
    type: 'object',
  },
  max_turns: count('The most model calls that the agent may make.'),
  max_tokens: count('The most tokens that the agent and its sub-agents may use.'),
};

const BODY: Record<string, Schema> = {
  inputs: named('The inputs, by name.', { $ref: '#/definitions/input' }),
  default_state: {
    description: 'What the state starts as. Each run and item has its own copy.',
    type: 'object',
  },
  state_schema: fields({
    computed: named('Fields that follow from others, by name.', { $ref: '#/definitions/computed' }),
  }),
  steps: steps('Run in order.'),
};

const STEPS: Record<keyof StepSpecs, [description: string, Record<string, Schema>, ...required: string[]]> = {
  task: [
    'Calls a task or an agent.',
    {
      task: text('The name of one of the tasks that the workflow was loaded with.'),
      input: { description: "The task's input. Any text in it is a template." },
      store,
      timeout_seconds: seconds("Overrides the task's own timeout."),
    },
    'task',
  ],
  parallel_foreach: [
    'Runs a sub-agent task for each item, several at a time, each with a state of its own.',
    {
      items,
      sub_agent_task: text('The name of an entry in sub_agent_tasks.'),
      inputs: {
        description: "Each item's inputs. Templates see the parent's state, and loop.",
        type: 'object',
      },
      max_parallel: { ...count('Items in progress at once.'), default: DEFAULTS.maxParallel },
      timeout_seconds: { ...seconds('For each item.'), default: DEFAULTS.timeoutSeconds },
      store,
    },
    'items',
    'sub_agent_task',
  ],
  agent_prompt: [
    'Runs an agent. Its result is { text, outputs }.',
    {
      prompt: text('A template for what the agent is asked.'),
      ...AGENT,
      store,
      timeout_seconds: seconds("Overrides the agent's 10 minutes."),
    },
    'prompt',
  ],
  state_update: [
    'Changes the state.',
    {
      path: text('The state path to change, such as report.total.'),
      value: { description: 'Any text in it is a template.' },
      operation: { description: 'What to do with the value.', enum: OPERATIONS, default: 'set' },
    },
    'path',
    'value',
  ],
  conditional: [
    'Runs one list of steps or the other.',
    { condition, then: steps('Run if the condition holds.'), else: steps('Run if it does not.') },
    'condition',
    'then',
  ],
  foreach: [
    'Runs steps for each item, one at a time, on the same state.',
    { items, steps: steps('Run for each item.') },
    'items',
    'steps',
  ],
  while_loop: [
    'Runs steps for as long as a condition holds.',
    {
      condition,
      steps: steps('Run on each pass.'),
      max_iterations: {
        ...count('The step fails if the condition still holds after this many passes.'),
        maximum: LIMITS.iterations,
        default: DEFAULTS.maxIterations,
      },
    },
    'condition',
    'steps',
  ],
  user_message: ['Reports a message. It waits for no answer.', { message: text('A template.') }, 'message'],
};

export const DEFINITIONS: Record<string, Schema> = {
  input: fields(
    {
      type: valueType,
      description: note,
      required: { description: 'True unless there is a default.', type: 'boolean' },
      default: { description: 'The value when none is given.' },
    },
    'type',
  ),
  computed: fields(
    {
      from: {
        description: 'A path such as this.problems or inputs.files, or a list of them.',
        type: ['string', 'array'],
        items: text('A path.'),
      },
      transform: text('An expression over input, which is the value of from, or the list of its values.'),
      description: note,
    },
    'from',
  ),
  sub_agent_task: {
    ...fields(
      {
        description: text('What it does.'),
        ...BODY,
        prompt_template: text('Makes it an agent, which is asked this. Its state gains text and outputs.'),
        ...AGENT,
      },
      'description',
      'inputs',
    ),
    oneOf: [{ required: ['steps'] }, { required: ['prompt_template'] }],
    dependencies: Object.fromEntries(Object.keys(AGENT).map((key) => [key, ['prompt_template']])),
  },
  step: {
    type: 'object',
    properties: { type: { description: 'The kind of step.', enum: Object.keys(STEPS) } },
    required: ['type'],
    allOf: Object.entries(STEPS).map(([type, [description, properties, ...required]]) => ({
      if: { properties: { type: { const: type } }, required: ['type'] },
      then: fields(
        {
          type: { description },
          id: text('Names the step in events and progress.'),
          description: note,
          ...properties,
        },
        ...required,
      ),
    })),
  },
};

export const WORKFLOW: Schema = {
  ...fields(
    {
      $schema: text('Where an editor finds this schema.'),
      format_version: { description: 'The version of the file format.', enum: [FORMAT_VERSION], default: 1 },
      name: text("The name of the workflow's task."),
      description: text('What it does. With this, an agent can use the workflow as a tool.'),
      version: {
        description: 'Your own version of the workflow. It is not read.',
        type: ['string', 'number'],
      },
      ...BODY,
      sub_agent_tasks: named('What parallel_foreach can run, by name.', {
        $ref: '#/definitions/sub_agent_task',
      }),
    },
    'name',
    'steps',
  ),
  patternProperties: { '^x-': { description: 'Not read: a place for YAML anchors and your own notes.' } },
};

/** The whole document, for editors. */
export const JSON_SCHEMA = {
  $schema: 'http://json-schema.org/draft-07/schema#',
  title: 'overtree workflow',
  ...WORKFLOW,
  definitions: DEFINITIONS,
};
