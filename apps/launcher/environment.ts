// The settings of `drover serve`.
import { join, resolve } from 'node:path';
import { z } from 'zod';
import type { GatewayOptions } from '#apps/gateway';
import type { FencingOptions } from '#apps/host-monitor';
import type { NatsAccess } from '#libs/bus';
import { serverUrlsOf } from '#libs/event-log';
import { type NatsKeys, natsKeysSchema } from '#libs/nats-keys';
import { isExecutable, LISTEN_FORM, readListenAddress } from '#libs/runtime';
import { readCertificate, readNamed } from './own-certificate';
import { caOf, type Environment, fileIn, setting, tlsOf, tokenIn } from './variables';

const urlWith = (scheme: RegExp) => (text: string) => (URL.canParse(text) && scheme.test(text) ? text : undefined);

function readNatsUrls(text: string): NatsAccess | undefined {
  const urls = text.split(',').map((each) => URL.parse(each.trim()));
  const scheme = urls[0]?.protocol === 'tls:' ? 'tls:' : 'nats:';
  if (!urls.every((url): url is URL => url?.protocol === scheme)) return undefined;
  const url = urls.map(({ host }) => `${scheme}//${host}`).join(',');
  const login = urls.find(({ username }) => username !== '');
  return login ? { url, user: decodeURIComponent(login.username), pass: decodeURIComponent(login.password) } : { url };
}

const natsAccessOf = (env: Environment, name: string): NatsAccess =>
  setting(env, name, 'like tls://HOST:PORT or nats://HOST:PORT, or several alike with commas between', readNatsUrls);

function natsKeysOf(env: Environment): NatsKeys | undefined {
  const file = fileIn(env, 'DROVER_NATS_KEYS');
  return file && readNamed(file, "drover's nats-keys.json", (text) => natsKeysSchema.parse(JSON.parse(text)));
}

function credsOf(env: Environment): string | undefined {
  const file = fileIn(env, 'DROVER_NATS_CREDS');
  if (!file) return natsKeysOf(env)?.serviceCreds;
  const credsSchema = z.string().regex(/USER JWT[^]*NKEY SEED/);
  return readNamed(file, 'a NATS .creds file', (text) => credsSchema.parse(text));
}

export const readDatabaseUrl = (env: Environment): string =>
  setting(
    env,
    'DROVER_DATABASE_URL',
    'like postgres://USER:PASSWORD@HOST:PORT/DATABASE, with commas between several HOST:PORT',
    (text) => serverUrlsOf(text) && text,
  );

export const readBlobsDir = (env: Environment): string =>
  setting(env, 'DROVER_DIR', 'a folder that all gateways share', (text) => join(resolve(text), 'blobs'));

/** Postgres's client would read the file only as it connects, and take a fault there for a server that is not up yet. */
function withReadableCa(databaseUrl: string): string {
  const path = new URLSearchParams(databaseUrl.split('?')[1]).get('sslrootcert');
  if (path !== null) readCertificate({ path, namedBy: 'The sslrootcert of DROVER_DATABASE_URL' });
  return databaseUrl;
}

export const readBacking = (env: Environment): Readonly<{ databaseUrl: string; nats: NatsAccess }> => ({
  databaseUrl: withReadableCa(readDatabaseUrl(env)),
  nats: { ...natsAccessOf(env, 'DROVER_NATS_URL'), creds: credsOf(env), ca: caOf(env) },
});

export function readGateway(env: Environment): GatewayOptions {
  const listen = setting({ DROVER_LISTEN: '127.0.0.1:7470', ...env }, 'DROVER_LISTEN', LISTEN_FORM, readListenAddress);
  const keys = natsKeysOf(env);
  const { url } = natsAccessOf(env, env.DROVER_HOST_NATS_URL ? 'DROVER_HOST_NATS_URL' : 'DROVER_NATS_URL');
  return {
    listen,
    tls: tlsOf(env, listen, 'DROVER_LISTEN'),
    adminToken: tokenIn(env, 'DROVER_ADMIN_TOKEN'),
    blobsDir: readBlobsDir(env),
    logins: keys && { keys, url },
    publicUrl: env.DROVER_PUBLIC_URL
      ? setting(env, 'DROVER_PUBLIC_URL', 'like https://HOST:PORT', urlWith(/^https?:/))
      : undefined,
  };
}

export const readFencing = (env: Environment): FencingOptions => ({
  sharedDir: env.DROVER_SHARED_DIR ? resolve(env.DROVER_SHARED_DIR) : undefined,
  powerOffCommand: env.DROVER_POWER_OFF_COMMAND
    ? setting(env, 'DROVER_POWER_OFF_COMMAND', 'the path of a program, with no arguments', (text) =>
        isExecutable(text) ? resolve(text) : undefined,
      )
    : undefined,
});
