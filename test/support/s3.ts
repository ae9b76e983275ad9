// A real S3 server on loopback: MinIO, with one empty bucket.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { choosePort } from '../../apps/launcher/backing/ports';
import { condaProgram } from './conda';
import { eventually } from './eventually';
import { once } from './limit';

const MINIO = condaProgram('minio');

/** Set-up says why, if it could not fetch the server. */
export const HAS_S3 = MINIO !== undefined;

export type S3 = Readonly<{
  bucket: string;
  login: Readonly<{ endpoint: string; region: null; accessKeyId: string; secretAccessKey: string }>;
  stop(): Promise<void>;
}>;

export async function startS3(): Promise<S3> {
  if (!MINIO) throw new Error('There is no S3 server. Install micromamba, and run `npm test` again.');
  const [dir, bucket] = [mkdtempSync(join(tmpdir(), 'drover-s3-')), 'backups'];
  mkdirSync(join(dir, 'data', bucket), { recursive: true });
  const address = `127.0.0.1:${await choosePort()}`;
  const secretAccessKey = randomBytes(20).toString('hex');
  const login = { endpoint: `http://${address}`, region: null, accessKeyId: 'drover', secretAccessKey };
  const env = {
    HOME: dir,
    MINIO_ROOT_USER: login.accessKeyId,
    MINIO_ROOT_PASSWORD: secretAccessKey,
    MINIO_BROWSER: 'off',
    MINIO_UPDATE: 'off',
  };
  const command = [MINIO, 'server', '--quiet', '--address', address, join(dir, 'data')];
  const server = spawn('/usr/bin/setpriv', ['--pdeathsig', 'KILL', ...command], { env, stdio: 'ignore' });
  const stop = async () => {
    if (server.kill('SIGKILL')) await once(server, 'exit');
    rmSync(dir, { recursive: true, force: true });
  };
  try {
    await eventually(async () => {
      const { status } = await fetch(`${login.endpoint}/minio/health/cluster`);
      if (status !== 200) throw new Error(`MinIO answers ${status}`);
    });
  } catch (error) {
    await stop();
    throw error;
  }
  return { bucket, login, stop };
}
