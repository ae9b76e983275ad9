// `/metrics` and `/healthz` for a process that has no gateway.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { codeOf, Failure, formatAddress, type ListenAddress, type Logger, messageOf } from '#libs/runtime';
import type { Tls } from './certificates';
import { type Metrics, METRICS_TYPE } from './metrics';

export type MetricsAddress = Readonly<{ listen: ListenAddress; tls?: Tls | undefined }>;

export type Verdict = 'admitted' | 'unauthenticated' | 'forbidden';

type Answer = readonly [status: number, body: string, headers?: Readonly<Record<string, string>>];

/** It shares its process with work that matters more, and has few callers. */
const MAX_CONNECTIONS = 64;
const IDLE_MS = 10_000;

const REFUSALS: Readonly<Record<Exclude<Verdict, 'admitted'>, Answer>> = {
  unauthenticated: [401, 'Send a valid token, as "Authorization: Bearer TOKEN".\n', { 'www-authenticate': 'Bearer' }],
  forbidden: [403, 'Metrics are for admins, and accountants of all projects.\n'],
};

export async function serveMetrics(
  metrics: Metrics,
  { listen, tls }: MetricsAddress,
  judge: (request: IncomingMessage) => Verdict,
  logger: Logger,
): Promise<Readonly<{ stop(): Promise<void> }>> {
  const answer = async (request: IncomingMessage): Promise<Answer> => {
    const path = request.url?.replace(/\?.*/s, '');
    if (path !== '/healthz' && path !== '/metrics') return [404, 'There are only /metrics and /healthz here.\n'];
    if (request.method !== 'GET' && request.method !== 'HEAD') return [405, 'Use GET.\n', { allow: 'GET, HEAD' }];
    if (path === '/healthz') return [200, '{"status":"ok"}', { 'content-type': 'application/json' }];
    const verdict = judge(request);
    return verdict === 'admitted' ? [200, await metrics.render(), { 'content-type': METRICS_TYPE }] : REFUSALS[verdict];
  };
  const failed = (error: unknown): Answer => {
    logger.error({ cause: messageOf(error) }, 'cannot gather metrics');
    return [500, "Something went wrong; this process's log says what.\n"];
  };
  const handle = (request: IncomingMessage, response: ServerResponse): void =>
    void answer(request)
      .catch(failed)
      .then(([status, body, headers]) =>
        response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8', ...headers }).end(body),
      );
  const server = tls
    ? createSecureServer({ key: tls.key, cert: tls.cert, handshakeTimeout: IDLE_MS }, handle)
    : createServer(handle);
  Object.assign(server, { maxConnections: MAX_CONNECTIONS, timeout: IDLE_MS });
  await once(server.listen(listen), 'listening').catch((error: unknown) => {
    const cause = codeOf(error) === 'EADDRINUSE' ? 'the port is in use' : messageOf(error);
    throw new Failure(`Cannot serve metrics on ${formatAddress(listen)}: ${cause}.`);
  });
  server.on('error', (error) => logger.warn({ cause: messageOf(error) }, 'cannot accept a scrape'));
  const bound = server.address();
  const address = formatAddress(typeof bound === 'object' && bound ? { ...listen, port: bound.port } : listen);
  logger.info({ metrics: `${tls ? 'https' : 'http'}://${address}/metrics` }, 'serving metrics');
  return {
    stop: () => {
      server.close().closeAllConnections();
      return Promise.resolve();
    },
  };
}
