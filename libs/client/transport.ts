// One HTTP exchange, with no knowledge of the API. It uses node:http because Node's fetch refuses some ports, gives up
// on an answer after 300 s, which a wait or an exec may outlast, and is slow to load.
import { type ClientRequest, type IncomingMessage, request as plainRequest } from 'node:http';
import { request as secureRequest } from 'node:https';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { WebSocket } from 'ws';
import type * as base from './base';
import { LOST, type UnreachableCode, UnreachableError } from './errors';

/** `ca` is the certificate authority to trust, in place of the system's. */
type Outgoing = base.Outgoing<Readable> & Readonly<{ ca?: string }>;
type Incoming = base.Incoming<Readable>;

const UNTRUSTED = [
  'its certificate is not from an authority that this client trusts',
  'untrusted-certificate',
] as const;

const REASONS: Readonly<Record<string, readonly [reason: string, code?: UnreachableCode]>> = {
  ECONNREFUSED: ['the connection was refused'],
  ECONNRESET: [LOST, 'connection-lost'],
  EPIPE: [LOST, 'connection-lost'],
  ENOTFOUND: ['its host name is unknown'],
  EHOSTUNREACH: ['there is no route to its host'],
  ENETUNREACH: ['there is no route to its network'],
  EPROTO: ['it does not speak TLS', 'no-tls'],
  SELF_SIGNED_CERT_IN_CHAIN: UNTRUSTED,
  UNABLE_TO_VERIFY_LEAF_SIGNATURE: UNTRUSTED,
  DEPTH_ZERO_SELF_SIGNED_CERT: UNTRUSTED,
  CERT_HAS_EXPIRED: ['its certificate has expired', 'bad-certificate'],
};

function unreachable(url: string, { code = '', message }: NodeJS.ErrnoException, sent: boolean): UnreachableError {
  // Node has dozens of codes for a certificate that does not pass.
  const [reason, reasonCode] = REASONS[code] ?? [
    message,
    /CERT|INVALID_(CA|PURPOSE)/.test(code) ? 'bad-certificate' : undefined,
  ];
  return new UnreachableError(url, reason, sent, reasonCode);
}

const KEEP_ALIVE_MS = 15_000;

export async function exchange(url: string, outgoing: Outgoing): Promise<Incoming> {
  const { method, headers, body, timeoutMs, signal, ca } = outgoing;
  const base = new URL(url);
  const request = base.protocol === 'https:' ? secureRequest : plainRequest;
  const path = base.pathname.replace(/\/$/, '') + outgoing.path;
  const call = request(base, { method, path, headers, signal, ca, timeout: timeoutMs });
  const failureOf = watch(call, url, outgoing);

  return new Promise((resolve, reject) => {
    call.on('error', (error) => reject(failureOf(error)));
    call.on('response', (response) => resolve(incomingOf(response, failureOf)));
    if (typeof body !== 'object') return void call.end(body);
    body.on('error', (error) => {
      reject(error);
      call.destroy();
    });
    // A refusal can come before the last byte has gone.
    call.on('response', (response) => response.on('end', () => call.writableEnded || call.destroy()));
    call.on('close', () => body.destroy());
    body.pipe(call);
  });
}

/** Asks for a WebSocket. One that is granted comes paused. */
export async function upgrade(
  url: string,
  { path, headers, timeoutMs, ca }: Pick<Outgoing, 'path' | 'headers' | 'timeoutMs' | 'ca'>,
): Promise<Readonly<{ socket: WebSocket } | { refusal: Incoming }>> {
  // Loaded on demand, since few commands need it.
  const { WebSocket: Socket } = await import('ws');
  const socket = new Socket(url + path, { headers, ca, handshakeTimeout: timeoutMs, perMessageDeflate: false });
  const failureOf = (error: Error): Error => unreachable(url, error, false);
  return new Promise((resolve, reject) => {
    socket.on('error', (error) => reject(failureOf(error)));
    socket.on('unexpected-response', (_request, response) => {
      response.on('end', () => socket.terminate());
      resolve({ refusal: incomingOf(response, failureOf) });
    });
    socket.on('upgrade', (response) => response.socket.setKeepAlive(true, KEEP_ALIVE_MS));
    socket.on('open', () => {
      socket.pause();
      resolve({ socket });
    });
  });
}

/** Follows a call, in order to say what a low-level error means for it. */
function watch(call: ClientRequest, url: string, { timeoutMs, signal }: Outgoing): (error: Error) => Error {
  let connected = false;
  let silent = false;
  call.on('socket', (socket) => {
    socket.setKeepAlive(true, KEEP_ALIVE_MS);
    if (socket.connecting) socket.once('encrypted' in socket ? 'secureConnect' : 'connect', () => (connected = true));
    else connected = true;
  });
  call.on('timeout', () => {
    silent = true;
    call.destroy();
  });
  return (error: NodeJS.ErrnoException) => {
    if (signal?.aborted) return error;
    if (!silent) return unreachable(url, error, connected);
    return new UnreachableError(url, `it was silent for ${Math.round(timeoutMs / 1000)} s`, connected);
  };
}

function incomingOf(response: IncomingMessage, failureOf: (error: Error) => Error): Incoming {
  return {
    status: response.statusCode ?? 0,
    header: (name) => response.headers[name]?.toString(),
    stream: response,
    text: () => text(response.setEncoding('utf8')).catch((error: unknown) => Promise.reject(failureOf(error as Error))),
    discard: () => response.destroy(),
  };
}
