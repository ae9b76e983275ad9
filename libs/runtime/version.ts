import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const manifest = require.resolve('#package');

/** The folder that holds `package.json`, in a checkout or an installed package. */
export const PACKAGE_ROOT: string = dirname(manifest);

/** The script of a helper process, whose source is `NAME-main.ts`. */
export const helperPath = (name: string): string => join(PACKAGE_ROOT, 'dist/bundle', `${name}-main.js`);

const { version, engines } = JSON.parse(readFileSync(manifest, 'utf8')) as {
  version: string;
  engines: { node: string };
};

export const VERSION: string = version;

/** The versions of Node.js that drover and all its dependencies run on, as npm writes them. */
export const NODE_RANGE: string = engines.node;
