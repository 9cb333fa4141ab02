import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

const EXPECTS_ERROR = 'CallExpression[callee.property.name=/^(rejects|throws)$/]';
const MATCHES_ALL = 'Literal[regex.pattern=/^[.*+?^$():]*$/]';

/** Ways to expect an error that any error satisfies. */
const ANY_ERROR = [
  [`${EXPECTS_ERROR}[arguments.length<2]`, 'Say which error is expected: its code, message or fields.'],
  [
    `${EXPECTS_ERROR} > :matches(Literal:not([regex]), TemplateLiteral, BinaryExpression):nth-child(2)`,
    'tap takes a string here for the name of the assertion. Pass { code } or { message }.',
  ],
  [
    `${EXPECTS_ERROR} > :matches(${[
      'ObjectExpression[properties.length=0]',
      'Identifier[name=/^(undefined|Error|Object)$/]',
      'NewExpression[arguments.length=0]',
      MATCHES_ALL,
    ].join(', ')}):nth-child(2)`,
    'Any error matches this. Give its code, message or fields.',
  ],
  [`${EXPECTS_ERROR} > ObjectExpression:nth-child(2) ${MATCHES_ALL}`, 'Any text matches this pattern.'],
  [
    'ExpressionStatement > AwaitExpression > CallExpression[callee.name="failure"]',
    'Check the error that failure() returns, or use t.rejects.',
  ],
].map(([selector, message]) => ({ selector, message }));

const fakeable = (name) => ({
  name,
  message: 'A test runner may fake it. Use base/timers.ts, or startTimer.',
});

export default defineConfig(
  { ignores: ['dist', 'tmp', 'coverage', '.tap'] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: {
      eqeqeq: 'error',
      'prefer-const': 'error',
      'no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }],
    },
  },
  {
    files: ['{src,workers,supervisor}/**/*.ts'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }],
      // An async function is also how a throw becomes a rejection.
      '@typescript-eslint/require-await': 'off',
    },
  },
  {
    files: ['{test,examples}/**/*.{ts,cts,mts}'],
    extends: [ts.configs.recommended],
  },
  {
    files: ['{src/runtime,workers,supervisor}/**/*.ts'],
    ignores: ['supervisor/base/timers.ts', 'workers/guest/watchdog.ts'],
    rules: {
      'no-restricted-globals': ['error', ...['setTimeout', 'setInterval', 'setImmediate'].map(fakeable)],
      'no-restricted-imports': ['error', ...['node:timers', 'node:timers/promises'].map(fakeable)],
    },
  },
  // Applications for other tools, some in CommonJS.
  { files: ['test/stacks/apps/{commonjs,jest-commonjs}/**'], languageOptions: { sourceType: 'commonjs' } },
  {
    files: ['test/stacks/apps/jest-{commonjs,mixed,monorepo}/**'],
    languageOptions: { globals: globals.jest },
  },
  { files: ['src/*/assets/**/*.js'], languageOptions: { globals: globals.browser } },
  { files: ['test/**'], rules: { 'no-restricted-syntax': ['error', ...ANY_ERROR] } },
);
