import type { Readable } from 'node:stream';
import type { WebSocket } from 'ws';
import { HEADERS, type ResponseOf, type Route } from '#libs/contract';
import {
  BaseClient,
  type CallOptions,
  type ClientOptions,
  type Incoming,
  newKey,
  type Outgoing,
  TIMEOUT_MS,
  WORK_TIMEOUT_MS,
} from './base';
import { targetOf } from './target';
import { exchange, upgrade } from './transport';

/** The size is not always known beforehand. */
export type Bytes = Readonly<{ stream: Readable; sizeBytes: number | undefined; header: Incoming<Readable>['header'] }>;

export class Client extends BaseClient<Readable> {
  /** The certificate authority to trust, in PEM, if not the system's. */
  readonly ca: string | undefined;

  constructor(options: ClientOptions & Readonly<{ ca?: string }>) {
    super(options);
    this.ca = options.ca;
  }

  /** A stream can be read only once, so this is never retried. */
  async upload<R extends Route & Readonly<{ body: 'bytes' }>>(
    route: R,
    { key = newKey(), signal, ...target }: Omit<CallOptions<R>, 'body'>,
    body: Readable,
  ): Promise<ResponseOf<R>> {
    const path = targetOf(route, target, this.options.project);
    const headers = { 'content-type': 'application/octet-stream', [HEADERS.idempotencyKey]: key };
    const outgoing = { method: route.method, path, headers, body, timeoutMs: WORK_TIMEOUT_MS, signal };
    return this.read(route, await this.send(outgoing));
  }

  /** Gives the answer as bytes. It is sent once, and the stream fails if it is cut short. */
  async receive<R extends Route>(route: R, options: CallOptions<R>): Promise<Bytes> {
    const { stream, header } = await this.send(this.outgoingOf(route, options, false));
    return { stream, sizeBytes: Number(header('content-length')) || undefined, header };
  }

  /** Opens a WebSocket, which is paused until `resume` is called so that no frame is missed. */
  async attach<R extends Route>(route: R, target: Pick<CallOptions<R>, 'ref' | 'query'>): Promise<WebSocket> {
    const path = targetOf(route, target, this.options.project);
    const headers = this.headersFor('GET');
    const outcome = await upgrade(this.url, { path, headers, timeoutMs: TIMEOUT_MS, ca: this.ca });
    if ('socket' in outcome) return outcome.socket;
    throw await this.refusalIn(outcome.refusal);
  }

  /** `path` starts at the gateway's root, as in `/v1/blobs/DIGEST`. The stream fails if it is cut short. */
  async download(path: string, signal?: AbortSignal): Promise<Readable> {
    return (await this.get(path, {}, signal)).stream;
  }

  protected exchange(outgoing: Outgoing<Readable>): Promise<Incoming<Readable>> {
    return exchange(this.url, { ...outgoing, ca: this.ca });
  }
}
