// The settings of `drover serve`. A message names the variable and never its value, which may be secret.
import { join, resolve } from 'node:path';
import type { GatewayOptions } from '#apps/gateway';
import type { FencingOptions } from '#apps/host-monitor';
import type { NatsAccess } from '#libs/bus';
import { Failure, isExecutable, LISTEN_FORM, readListenAddress } from '#libs/runtime';

type Environment = Readonly<Record<string, string | undefined>>;

function setting<T>(env: Environment, name: string, expected: string, read: (text: string) => T | undefined): T {
  const text = env[name]?.trim() ?? '';
  if (name.endsWith('_URL') && /%(?![0-9a-f]{2})/i.test(text))
    throw new Failure(`${name} has a bare "%". Write it as %25.`);
  const value = text === '' ? undefined : read(text);
  if (value === undefined) throw new Failure(`${name} ${text === '' ? 'is not set. It ' : ''}must be ${expected}.`);
  return value;
}

const urlWith = (scheme: RegExp) => (text: string) => (URL.canParse(text) && scheme.test(text) ? text : undefined);

function natsAccessOf(env: Environment, name: string): NatsAccess {
  return setting(env, name, 'like nats://USER:PASSWORD@HOST:PORT, or several with commas between', (text) => {
    const urls = text.split(',').map((each) => URL.parse(each.trim()));
    if (!urls.every((url): url is URL => url?.protocol === 'nats:')) return undefined;
    const url = urls.map(({ host }) => `nats://${host}`).join(',');
    const login = urls.find(({ username }) => username !== '');
    return login
      ? { url, user: decodeURIComponent(login.username), pass: decodeURIComponent(login.password) }
      : { url };
  });
}

export const readDatabaseUrl = (env: Environment): string =>
  setting(env, 'DROVER_DATABASE_URL', 'like postgres://USER:PASSWORD@HOST:PORT/DATABASE', urlWith(/^postgres(ql)?:/));

export const readBlobsDir = (env: Environment): string =>
  setting(env, 'DROVER_DIR', 'a folder that all gateways share', (text) => join(resolve(text), 'blobs'));

export const readBacking = (env: Environment): Readonly<{ databaseUrl: string; nats: NatsAccess }> => ({
  databaseUrl: readDatabaseUrl(env),
  nats: natsAccessOf(env, 'DROVER_NATS_URL'),
});

export const readGateway = (env: Environment): GatewayOptions => ({
  listen: setting({ DROVER_LISTEN: '127.0.0.1:7470', ...env }, 'DROVER_LISTEN', LISTEN_FORM, readListenAddress),
  adminToken: setting(env, 'DROVER_ADMIN_TOKEN', 'at least 16 characters, with no spaces', (text) =>
    /^[!-~]{16,}$/.test(text) ? text : undefined,
  ),
  blobsDir: readBlobsDir(env),
  hostNats: env.DROVER_HOST_NATS_URL ? natsAccessOf(env, 'DROVER_HOST_NATS_URL') : undefined,
  publicUrl: env.DROVER_PUBLIC_URL
    ? setting(env, 'DROVER_PUBLIC_URL', 'like http://HOST:PORT', urlWith(/^https?:/))
    : undefined,
});

export const readFencing = (env: Environment): FencingOptions => ({
  sharedDir: env.DROVER_SHARED_DIR ? resolve(env.DROVER_SHARED_DIR) : undefined,
  powerOffCommand: env.DROVER_POWER_OFF_COMMAND
    ? setting(env, 'DROVER_POWER_OFF_COMMAND', 'the path of a program, with no arguments', (text) =>
        isExecutable(text) ? resolve(text) : undefined,
      )
    : undefined,
});
