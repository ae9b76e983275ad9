// Stock restic, run on a store as an operator would, with none of drover's code between.
import { spawn } from 'node:child_process';
import { buffer, text } from 'node:stream/consumers';
import type { StoreAccess } from '#libs/disk-backup';
import { requireProgram } from '#libs/runtime';
import { condaProgram } from './conda';
import { LIMIT_MS, once } from './limit';

type Store = Pick<StoreAccess, 'url' | 'password' | 's3'>;

/** The system's, then conda-forge's if set-up could fetch it. */
export const RESTICS: readonly string[] = [requireProgram('restic'), condaProgram('restic') ?? []].flat();

/** Gives what it printed, as bytes. Rejects if it fails. */
export async function resticBytes(program: string, { url, password, s3 }: Store, ...args: string[]): Promise<Buffer> {
  if (url.startsWith('s3://') && !s3?.endpoint) throw new Error('A test must name its own S3 server');
  const env = {
    RESTIC_REPOSITORY: url.replace('s3://', `s3:${s3?.endpoint}/`),
    RESTIC_PASSWORD: password,
    AWS_ACCESS_KEY_ID: s3?.accessKeyId,
    AWS_SECRET_ACCESS_KEY: s3?.secretAccessKey,
  };
  const child = spawn(program, ['--no-cache', ...args], { env, stdio: ['ignore', 'pipe', 'pipe'], timeout: LIMIT_MS });
  const [output, errors] = await Promise.all([buffer(child.stdout), text(child.stderr), once(child, 'exit')]);
  if (child.exitCode !== 0) throw new Error(`${program} ${args.join(' ')} failed: ${errors}`);
  return output;
}

export const restic = async (program: string, store: Store, ...args: string[]): Promise<string> =>
  String(await resticBytes(program, store, ...args));
