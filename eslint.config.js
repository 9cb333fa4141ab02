import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

const SUBPATHS = ['agents', 'workflow', 'monitor', 'cluster', 'a2a', 'cli'];

const forbid = (files, regex, message) => ({
  files,
  rules: { 'no-restricted-imports': ['error', { patterns: [{ regex, message }] }] },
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
  { files: ['src/*/assets/**/*.js'], languageOptions: { globals: globals.browser } },
  forbid(['supervisor/**'], '/(src|workers)/', 'Imports go src → workers → supervisor.'),
  forbid(['workers/**'], '/src/', 'Imports go src → workers → supervisor.'),
  forbid(
    ['src/*.ts', 'src/runtime/**'],
    `^\\.\\.?/(${SUBPATHS.join('|')})/`,
    'The root must not load a subpath.',
  ),
  forbid(
    SUBPATHS.map((name) => `src/${name}/**`),
    '/workers/|\\.\\./runtime/',
    'A subpath stands on the public API, extension.ts and supervisor/.',
  ),
);
