// Bounds what requests may hold of a gateway, and for how long. A refusal comes before any of the body is read.
import type { Socket } from 'node:net';
import type { FastifyRequest } from 'fastify';
import { routes } from '#libs/contract';
import type { Caller } from '../access/caller';
import { maxBodyBytesOf } from './problems';
import type { Exchange } from './serve';
import { SharedLimit, type Holder } from './shared-limit';

const MIB = 2 ** 20;

export const MAX_CONNECTIONS = 20_000;

/** For Node's server, which answers 431 or 408 by itself. */
export const HEADER_LIMITS = { maxHeaderSize: 16 * 1024, headersTimeout: 10_000, connectionsCheckingInterval: 1000 };
export const HANDSHAKE_TIMEOUT_MS = 10_000;

/** Bodies that are held in memory must arrive in this long, JSON for each MiB. Those that go to disk need only keep coming. */
const JSON_TIMEOUT_MS = 10_000;
const CHARM_TIMEOUT_MS = 300_000;

/** Those with no token are told apart by their addresses. */
export const holderOf = ({ ip }: FastifyRequest, caller: Caller | undefined): Holder =>
  caller
    ? { key: caller.token?.id ?? `${caller.role} ${caller.name}`, isAdmin: caller.role === 'admin' }
    : { key: `address ${ip}`, isAdmin: false };

/** One that does not say is taken to be of the largest size. */
const bodyBytesOf = ({ headers, route }: FastifyRequest): number =>
  Math.min(headers['transfer-encoding'] ? Infinity : Number(headers['content-length'] ?? 0), maxBodyBytesOf(route));

export class Admission {
  private readonly requests = new SharedLimit({ what: 'requests', each: 2048, all: 8192 });
  private readonly bodies = new SharedLimit({ what: 'bytes of JSON under way', each: 64 * MIB, all: 256 * MIB });
  private readonly charms = new SharedLimit({ what: 'charm uploads', each: 4, all: 8 });
  private readonly endings = new WeakMap<Socket, Set<() => void>>();

  /** Counts a request whose caller is not known yet, while it waits. */
  async during(request: FastifyRequest, wait: () => Promise<boolean>): Promise<boolean> {
    const release = this.requests.take(holderOf(request, undefined), 1);
    return wait().finally(release);
  }

  /** Counts a request until its answer has ended, which for a wait, a stream or a console may be long. */
  admit(exchange: Exchange, caller: Caller | undefined): void {
    const { request } = exchange;
    const { route } = request;
    const holder = holderOf(request, caller);
    const undo = [this.requests.take(holder, 1)];
    const arriveWithin = (ms: number): void => {
      const timer = setTimeout(() => request.raw.complete || request.raw.socket.destroy(), ms);
      undo.push(() => clearTimeout(timer));
    };
    try {
      const bytes = route?.body === 'bytes' ? 0 : bodyBytesOf(request);
      if (bytes > 0) {
        undo.push(this.bodies.take(holder, bytes));
        arriveWithin(JSON_TIMEOUT_MS * Math.ceil(bytes / MIB));
      } else if (route === routes.uploadCharm) {
        undo.push(this.charms.take(holder, 1));
        arriveWithin(CHARM_TIMEOUT_MS);
      }
    } finally {
      this.atEnd(exchange, () => undo.forEach((each) => each()));
    }
  }

  /** An answer that is queued behind another on its connection is never told that the connection has closed. */
  private atEnd({ request, reply }: Exchange, end: () => void): void {
    const { socket } = request.raw;
    if (socket.destroyed) {
      end();
      return;
    }
    const endings = this.endings.get(socket) ?? this.watch(socket);
    endings.add(end);
    reply.raw.once('close', () => endings.delete(end) && end());
  }

  private watch(socket: Socket): Set<() => void> {
    const endings = new Set<() => void>();
    this.endings.set(socket, endings);
    socket.once('close', () => {
      for (const end of endings) end();
      endings.clear();
    });
    return endings;
  }
}
