// The client for a page that a gateway has served.
import type { ResponseOf, Route } from '#libs/contract';
import { BaseClient, type CallOptions, type Incoming, type Outgoing, WORK_TIMEOUT_MS } from '../base';
import { targetOf } from '../target';
import { exchange } from './transport';

export type { CallOptions, ItemOf, ListRoute } from '../base';
export * from '../errors';
export * from '../event-pages';
export { sleep } from '../retry';
export * from '../upload-files';

type Chunks = AsyncIterable<Uint8Array>;

const base64Url = (text: string): string => btoa(text).replaceAll('+', '-').replaceAll('/', '_').replaceAll('=', '');

export class BrowserClient extends BaseClient<Chunks, Blob> {
  /** Gives the answer as text, whatever its format. */
  async text<R extends Route>(route: R, options: CallOptions<R>): Promise<string> {
    return (await this.send(this.outgoingOf(route, options, false))).text();
  }

  /** Gives the answer as bytes. It is sent once, and the stream fails if it is cut short. */
  async receive<R extends Route>(route: R, options: CallOptions<R>): Promise<Chunks> {
    return (await this.send(this.outgoingOf(route, options, false))).stream;
  }

  /** It is sent once. */
  async upload<R extends Route & Readonly<{ body: 'bytes' }>>(
    route: R,
    { signal, ...target }: Omit<CallOptions<R>, 'body' | 'key'>,
    body: Blob,
  ): Promise<ResponseOf<R>> {
    const path = targetOf(route, target, this.options.project);
    const headers = { 'content-type': 'application/octet-stream' };
    return this.read(
      route,
      await this.send({ method: route.method, path, headers, body, timeoutMs: WORK_TIMEOUT_MS, signal }),
    );
  }

  /** A browser cannot give a WebSocket headers, so the token goes as a subprotocol. */
  attach<R extends Route>(route: R, target: Pick<CallOptions<R>, 'ref' | 'query'>): WebSocket {
    const { project, token = '' } = this.options;
    const url = this.url.replace(/^http/, 'ws') + targetOf(route, target, project);
    const socket = new WebSocket(url, ['drover', `drover.bearer.${base64Url(token)}`]);
    socket.binaryType = 'arraybuffer';
    return socket;
  }

  protected exchange(outgoing: Outgoing<Blob>): Promise<Incoming<Chunks>> {
    return exchange(this.url, outgoing);
  }
}
