// The client for a page that a gateway has served.
import type { Route } from '#libs/contract';
import { BaseClient, type CallOptions, type Incoming, type Outgoing } from '../base';
import { targetOf } from '../target';
import { exchange } from './transport';

export type { CallOptions, ItemOf, ListRoute } from '../base';
export * from '../errors';
export * from '../event-pages';
export { sleep } from '../retry';
export * from '../upload-files';

type Chunks = AsyncIterable<Uint8Array>;

const base64Url = (text: string): string => btoa(text).replaceAll('+', '-').replaceAll('/', '_').replaceAll('=', '');

export class BrowserClient extends BaseClient {
  /** Gives the answer as text, whatever its format. */
  async text<R extends Route>(route: R, options: CallOptions<R>): Promise<string> {
    return (await this.send(this.outgoingOf(route, options, false))).text();
  }

  /** Gives the answer as bytes. It is sent once, and the stream fails if it is cut short. */
  async receive<R extends Route>(route: R, options: CallOptions<R>): Promise<Chunks> {
    return (await this.send(this.outgoingOf(route, options, false))).stream;
  }

  /** A browser cannot give a WebSocket headers, so the token goes as a subprotocol. */
  attach<R extends Route>(route: R, target: Pick<CallOptions<R>, 'ref' | 'query'>): WebSocket {
    const { project, token = '' } = this.options;
    const url = this.url.replace(/^http/, 'ws') + targetOf(route, target, project);
    const socket = new WebSocket(url, ['drover', `drover.bearer.${base64Url(token)}`]);
    socket.binaryType = 'arraybuffer';
    return socket;
  }

  protected exchange(outgoing: Outgoing<Chunks>): Promise<Incoming<Chunks>> {
    return exchange(this.url, outgoing);
  }
}
