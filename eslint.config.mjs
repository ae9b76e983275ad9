import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import reactHooks from 'eslint-plugin-react-hooks';
import globals from 'globals';
import tseslint from 'typescript-eslint';
import { pureLibraries } from './.dependency-cruiser.mjs';

const tests = ['**/*.test.ts', '**/*.testing.ts', 'test/{access,lab,support}/**/*.ts'];

/** The paths inside packages that their makers document. */
const publicPaths = [
  '@xterm/xterm/css/',
  'crc/crc',
  'csv-parse/sync',
  'crc/calculators/crc32',
  'csv-stringify/sync',
  'react-dom/client',
  'semver/functions/',
];
const privatePaths = {
  regex: `^(?!${publicPaths.join('|')})(@[\\w.-]+/)?\\w[\\w.-]*/`,
  message: 'Any release of the package may move that file.',
};

const impure = 'This library is pure: take time and randomness as inputs.';
const impureGlobals = [
  'Date',
  'performance',
  'process',
  'crypto',
  'fetch',
  'setTimeout',
  'setInterval',
  'setImmediate',
  'global',
  'globalThis',
];

export default defineConfig(
  { ignores: ['dist'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['**/*.{ts,tsx}'],
    ignores: tests,
    extends: [tseslint.configs.strictTypeChecked],
    languageOptions: { parserOptions: { project: './tsconfig.json', tsconfigRootDir: import.meta.dirname } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-confusing-void-expression': [
        'error',
        { ignoreArrowShorthand: true, ignoreVoidReturningFunctions: true },
      ],
      '@typescript-eslint/no-extraneous-class': ['error', { allowWithDecorator: true }],
      // The contract's classes describe plain JSON.
      '@typescript-eslint/no-unsafe-class-instance-assignment': 'off',
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
      eqeqeq: 'error',
    },
  },
  {
    files: ['{apps/dashboard,libs/client/browser}/**/*.{ts,tsx}'],
    ignores: tests,
    languageOptions: { parserOptions: { project: './apps/dashboard/tsconfig.json' } },
    plugins: { 'react-hooks': reactHooks },
    rules: {
      'react-hooks/rules-of-hooks': 'error',
      'react-hooks/exhaustive-deps': 'error',
      // The contract's classes describe plain JSON.
      '@typescript-eslint/no-misused-spread': 'off',
    },
  },
  {
    files: tests,
    extends: [tseslint.configs.recommended],
    languageOptions: { globals: globals.jest },
    rules: { '@typescript-eslint/no-explicit-any': 'off' },
  },
  {
    files: ['{apps,libs,migrations}/**/*.{ts,tsx}'],
    ignores: tests,
    rules: { 'no-restricted-imports': ['error', { patterns: [privatePaths] }] },
  },
  {
    files: pureLibraries.map((name) => `libs/${name}/**/*.ts`),
    ignores: tests,
    rules: {
      'no-restricted-globals': ['error', ...impureGlobals.map((name) => ({ name, message: impure }))],
      'no-restricted-properties': ['error', { object: 'Math', property: 'random', message: impure }],
      // A hash is a pure function, unlike the rest of its module.
      'no-restricted-imports': [
        'error',
        { patterns: [privatePaths, { regex: '^(node:)?crypto$', allowImportNames: ['createHash'], message: impure }] },
      ],
    },
  },
);
