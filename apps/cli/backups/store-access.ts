// Where a store is, and what opens it.
import { resolve } from 'node:path';
import type { CreateStoreRequest } from '#libs/contract';
import { expected, UsageError } from '#libs/notation';
import { variable } from '../core';
import { option } from '../core/input';
import { orNone, parsePath, parseText } from '../core/input/values';
import { loginFromEnv, readKeyFile, readLoginFile } from './secret-files';

/** Whatever has a scheme is the gateway's to judge, or `sftp:host:/path` would become a folder here. */
export function parseUrl(text: string): string {
  if (text.startsWith('~')) return expected('a path that does not start with ~');
  return /^[a-z][a-z\d+.-]*:/i.test(text) ? text : resolve(parsePath(text));
}

export const S3_INPUTS = {
  endpoint: option('--endpoint <url>', "For S3: its server, if not Amazon's", orNone(parseText)),
  region: option('--region <region>', 'For S3: its region', orNone(parseText)),
  login: option(
    '--login-file <file>',
    'For S3: an AWS credentials file, or one that sets AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY',
    parsePath,
  ),
};

function s3FromEnv(): Pick<CreateStoreRequest, 'endpoint' | 'region'> {
  const read = (...names: string[]): string | undefined =>
    names.map((name) => variable(process.env, name)).find(Boolean);
  return {
    endpoint: read('AWS_ENDPOINT_URL_S3', 'AWS_ENDPOINT_URL'),
    region: read('AWS_REGION', 'AWS_DEFAULT_REGION'),
  };
}

type Access = Pick<CreateStoreRequest, 'endpoint' | 'region' | 'key' | 'login'>;

/** `key` and `login` are the paths of files. */
type Flags = Pick<CreateStoreRequest, 'url' | 'endpoint' | 'region'> & Readonly<{ key?: string; login?: string }>;

/** For S3, what no flag gives is taken from the environment. */
export async function readAccess({ key: keyFile, login: loginFile, ...given }: Flags): Promise<Access> {
  if (keyFile === '-' && loginFile === '-') throw new UsageError('--key-file and --login-file cannot both be -.');
  const isS3 = given.url.startsWith('s3://');
  const usual = isS3 ? s3FromEnv() : {};
  const { endpoint = usual.endpoint, region = usual.region } = given;
  const key = keyFile && (await readKeyFile(keyFile));
  const fromFile = loginFile === undefined ? undefined : await readLoginFile(loginFile, process.env);
  return { endpoint, region, key, login: fromFile ?? (isS3 ? loginFromEnv(process.env) : undefined) };
}
