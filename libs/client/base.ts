// What a client does wherever it runs: keys, retries, paging, and reads that never go back in time. Node and browsers
// each add their own way to send a request.
import {
  type BodyOf,
  DEFAULT_WAIT_SECONDS,
  EVENT_STREAM_TYPE,
  type EventsQuery,
  type EventView,
  HEADERS,
  MERGE_PATCH_TYPE,
  type Problem,
  type QueryOf,
  type ResponseOf,
  type Route,
  routes,
} from '#libs/contract';
import { ApiError, UnreachableError } from './errors';
import { follow, type FollowOptions } from './follow';
import { retrying } from './retry';
import { targetOf } from './target';

export type ClientOptions = Readonly<{ url: string; token?: string; project?: string }>;

export type Outgoing<Stream> = Readonly<{
  method: string;
  path: string;
  headers: Readonly<Record<string, string>>;
  body?: string | Stream;
  /** The silence after which the gateway counts as unreachable. */
  timeoutMs: number;
  signal?: AbortSignal;
}>;

export type Incoming<Stream> = Readonly<{
  status: number;
  header: (name: string) => string | undefined;
  stream: Stream;
  text: () => Promise<string>;
  discard: () => void;
}>;

export type CallOptions<R extends Route> = Readonly<{
  ref?: string;
  /** The part of `ref` that is meant, such as a snapshot. */
  name?: string;
  query?: QueryOf<R>;
  body?: BodyOf<R>;
  /** The `Idempotency-Key` of a change; a fresh one by default. */
  key?: string;
  signal?: AbortSignal;
}>;

export type ListRoute = Route & Readonly<{ response: `${string}List` }>;
export type ItemOf<R extends Route> = ResponseOf<R> extends { items: readonly (infer Item)[] } ? Item : never;
type Page<R extends Route> = Readonly<{ items: readonly ItemOf<R>[]; next: number | null }>;

export const TIMEOUT_MS = 30_000;
/**
 * The gateway says nothing while it fetches or converts an image, or a host works on disks. Such work ends when it stops
 * making progress, so this is the longest that a timer can be. TCP keep-alive notices a gateway that is gone.
 */
export const WORK_TIMEOUT_MS = 2 ** 31 - 1;

/** What these do happens outside the log, or is shown only once, so a key cannot make a repeat safe. */
const UNREPEATABLE: ReadonlySet<Route> = new Set([routes.exec, routes.keys, routes.monitor, routes.join]);

const ANSWERED_AFTER_WORK: ReadonlySet<Route> = new Set([
  routes.createSnapshot,
  routes.revertSnapshot,
  routes.deleteSnapshot,
  routes.cloneInstance,
  routes.attachVolume,
  routes.detachVolume,
  routes.copyVolume,
  routes.exportInstance,
  routes.createImage,
  routes.verify,
  routes.createStore,
  routes.restoreBackup,
  routes.getBackupFile,
  routes.keys,
  routes.pullFile,
]);

/** Browsers offer `randomUUID` to secure pages alone. */
export const newKey = (): string =>
  Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(16).padStart(8, '0')).join('');

export abstract class BaseClient<Stream extends AsyncIterable<Uint8Array> = AsyncIterable<Uint8Array>, Body = Stream> {
  readonly url: string;
  /** The newest position that an answer has named. Reads ask for at least this, so they never go back in time. */
  private position = 0;

  constructor(protected readonly options: ClientOptions) {
    this.url = options.url.replace(/\/+$/, '');
  }

  async call<R extends Route>(route: R, options: CallOptions<R> = {}): Promise<ResponseOf<R>> {
    const repeatable = !UNREPEATABLE.has(route);
    const keyed = route.method !== 'GET' && repeatable;
    const outgoing = this.outgoingOf(route, options, keyed);
    const attempt = async (): Promise<ResponseOf<R>> => this.read(route, await this.send(outgoing));
    return repeatable ? retrying(attempt, keyed) : attempt();
  }

  /** Every item of a list, a page at a time. */
  async *all<R extends ListRoute>(
    route: R,
    query?: QueryOf<R>,
    options: Pick<CallOptions<R>, 'ref' | 'signal'> = {},
  ): AsyncGenerator<ItemOf<R>> {
    for (let from = query; ;) {
      const { items, next } = (await this.call(route, { ...options, query: from })) as Page<R>;
      yield* items;
      if (next === null) return;
      from = Object.assign({}, query, { after: next });
    }
  }

  /** Every event that matches, once and in order, until the signal. Once it has begun, it outlasts any outage. */
  follow(query: Omit<EventsQuery, 'limit'> = {}, options: FollowOptions = {}): AsyncGenerator<EventView> {
    const open = async (from: EventsQuery): Promise<AsyncIterable<Uint8Array>> => {
      const path = targetOf(routes.listEvents, { query: from });
      // A restore may have set the log back, and the query says where to begin.
      const headers = { accept: EVENT_STREAM_TYPE, [HEADERS.minPosition]: '0' };
      const incoming = await this.get(path, headers, options.signal);
      if (incoming.header('content-type')?.startsWith(EVENT_STREAM_TYPE)) return incoming.stream;
      incoming.discard();
      throw this.notAGateway(incoming);
    };
    return follow(open, query, options);
  }

  /** A restore sets the log back, and a client that has seen further would wait for it in vain. */
  forgetPosition(): void {
    this.position = 0;
  }

  protected abstract exchange(outgoing: Outgoing<Body>): Promise<Incoming<Stream>>;

  protected outgoingOf<R extends Route>(route: R, options: CallOptions<R>, keyed: boolean): Outgoing<Body> {
    const { ref, name, query, body, key, signal } = options;
    return {
      method: route.method,
      path: targetOf(route, { ref, name, query }, this.options.project),
      headers: {
        ...(route.body && { 'content-type': route.method === 'PATCH' ? MERGE_PATCH_TYPE : 'application/json' }),
        ...(keyed && { [HEADERS.idempotencyKey]: key ?? newKey() }),
      },
      body: route.body && JSON.stringify(Object.assign({}, body)),
      timeoutMs: timeoutMsFor(route, Object.assign({}, query, body)),
      signal,
    };
  }

  protected headersFor(method: string): Outgoing<Stream>['headers'] {
    const { token } = this.options;
    return {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(method === 'GET' && this.position > 0 && { [HEADERS.minPosition]: String(this.position) }),
    };
  }

  protected async send(outgoing: Outgoing<Body>): Promise<Incoming<Stream>> {
    const headers = { ...this.headersFor(outgoing.method), ...outgoing.headers };
    const incoming = await this.exchange({ ...outgoing, headers });
    this.position = Math.max(this.position, Number(incoming.header(HEADERS.position)) || 0);
    if (incoming.status >= 200 && incoming.status < 300) return incoming;
    throw await this.refusalIn(incoming);
  }

  protected get(path: string, headers: Outgoing<Stream>['headers'], signal?: AbortSignal): Promise<Incoming<Stream>> {
    return this.send({ method: 'GET', path, headers, timeoutMs: TIMEOUT_MS, signal });
  }

  protected async refusalIn(incoming: Incoming<Stream>): Promise<Error> {
    const problem = parseJson(await incoming.text());
    const retryAfterMs = 1000 * (Number(incoming.header('retry-after')) || 0);
    return isProblem(problem) ? new ApiError(problem, retryAfterMs) : this.notAGateway(incoming);
  }

  protected async read<R extends Route>(route: R, incoming: Incoming<Stream>): Promise<ResponseOf<R>> {
    const text = await incoming.text();
    const body = route.response === 'text' ? text : parseJson(text);
    if (body === undefined) throw this.notAGateway(incoming);
    return body as ResponseOf<R>;
  }

  /** A proxy's 5xx leaves open whether the gateway behind it got the request. */
  private notAGateway({ status }: Incoming<Stream>): UnreachableError {
    return new UnreachableError(this.url, `something else answered there, with HTTP ${status}`, status >= 500);
  }
}

/** Allows for the time that the request lets the gateway hold back its answer. */
function timeoutMsFor(route: Route, fields: Readonly<Record<string, unknown>>): number {
  const isChange = route === routes.changeInstance || route === routes.changeVolume;
  const growsADisk = isChange && (fields.sizeMiB ?? fields.diskMiB ?? fields.disks) !== undefined;
  if (ANSWERED_AFTER_WORK.has(route) || growsADisk) return WORK_TIMEOUT_MS;
  if (route !== routes.exec && !fields.wait) return TIMEOUT_MS;
  return TIMEOUT_MS + 1000 * Number(fields.timeoutSeconds ?? fields.timeout ?? DEFAULT_WAIT_SECONDS);
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

const isProblem = (body: unknown): body is Problem =>
  typeof body === 'object' && body !== null && 'status' in body && 'code' in body && 'detail' in body;
