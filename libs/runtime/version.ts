import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';

const manifest = require.resolve('#package');

/** The folder that holds `package.json`, in a checkout or an installed package. */
export const PACKAGE_ROOT: string = dirname(manifest);

export const VERSION: string = (JSON.parse(readFileSync(manifest, 'utf8')) as { version: string }).version;
