// Reads environment variables. A message names the variable and never its value, which may be secret.
import { Failure, isLoopback, type ListenAddress } from '#libs/runtime';
import { type NamedFile, readCertificate, readServerCertificate, type ServerCertificate } from './own-certificate';

export type Environment = Readonly<Record<string, string | undefined>>;

export function setting<T>(env: Environment, name: string, expected: string, read: (text: string) => T | undefined): T {
  const text = env[name]?.trim() ?? '';
  if (name.endsWith('_URL') && /%(?![0-9a-f]{2})/i.test(text))
    throw new Failure(`${name} has a bare "%". Write it as %25.`);
  const value = text === '' ? undefined : read(text);
  if (value === undefined) throw new Failure(`${name} ${text === '' ? 'is not set. It ' : ''}must be ${expected}.`);
  return value;
}

export const fileIn = (env: Environment, name: string): NamedFile | undefined => {
  const path = env[name]?.trim();
  return path ? { path, namedBy: name } : undefined;
};

export function caOf(env: Environment): string | undefined {
  const file = fileIn(env, 'DROVER_CA_FILE');
  return file && readCertificate(file);
}

function allowsInsecure(env: Environment): boolean {
  if (!env.DROVER_INSECURE) return false;
  return setting(env, 'DROVER_INSECURE', '1 or 0', (text) => (/^[01]$/.test(text) ? text === '1' : undefined));
}

/** `namedBy` is the variable or flag that gave the address. */
export function tlsOf(env: Environment, listen: ListenAddress, namedBy: string): ServerCertificate | undefined {
  const insecure = allowsInsecure(env);
  const [cert, key] = [fileIn(env, 'DROVER_TLS_CERT'), fileIn(env, 'DROVER_TLS_KEY')];
  if (cert && key) return readServerCertificate(cert, key, caOf(env));
  if (cert ?? key) throw new Failure('DROVER_TLS_CERT and DROVER_TLS_KEY must both be set, or neither.');
  if (isLoopback(listen) || insecure) return undefined;
  throw new Failure(
    `${namedBy} is beyond loopback, where tokens would travel in the clear. Set DROVER_TLS_CERT and DROVER_TLS_KEY, or DROVER_INSECURE=1 if you mean that.`,
  );
}

export const tokenIn = (env: Environment, name: string): string =>
  setting(env, name, 'at least 16 characters, with no spaces', (text) =>
    /^[!-~]{16,}$/.test(text) ? text : undefined,
  );
