// The `tcp` and `http` checks. A reason is logged whenever it changes, so it holds nothing that varies from one try to
// the next, and nothing that the guest said but a status.
import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Check } from '#libs/domain';
import { codeOf, Failure } from '#libs/runtime';

type PortCheck = Exclude<Check, { kind: 'exec' }>;

/** Where the host connects to reach a guest's port. */
export type PortRoute = Readonly<{
  address: string;
  port: number;
  /** How the guest knows itself. */
  guestAddress: string;
  /** For a proxy, which accepts connections before the guest does. */
  isAccepted?: () => Promise<boolean>;
}>;

const POLL_MS = { first: 5, longest: 250 };

const REFUSED = 'refused the connection';
const HUNG_UP = 'closed the connection without an answer';

class Fault extends Error {}

const isOver = (socket: Socket): boolean => socket.readableEnded || socket.destroyed;

async function awaitGuest(socket: Socket, isAccepted: () => Promise<boolean>, signal: AbortSignal): Promise<void> {
  for (let pauseMs = POLL_MS.first; ; pauseMs = Math.min(2 * pauseMs, POLL_MS.longest)) {
    // Read before asking: a guest that accepts and hangs up at once has passed.
    const wasOver = isOver(socket);
    if (socket.bytesRead > 0 || (await isAccepted())) return;
    if (wasOver) throw new Fault(REFUSED);
    await sleep(pauseMs, undefined, { signal });
  }
}

/** Reads no body, and follows no redirect. */
async function requireGoodStatus(socket: Socket, host: string, path: string, signal: AbortSignal): Promise<void> {
  if (isOver(socket)) throw new Fault(HUNG_UP);
  const headers = { host, 'user-agent': 'drover', connection: 'close' };
  const { statusCode = 0 } = await new Promise<IncomingMessage>((resolve, reject) => {
    request({ createConnection: () => socket, path, headers, signal }, resolve)
      .on('error', reject)
      .on('close', () => reject(new Fault(HUNG_UP)))
      .end();
  });
  if (statusCode < 200 || statusCode > 399) throw new Fault(`answered with status ${statusCode}`);
}

function faultOf(error: unknown): string {
  if (error instanceof Fault) return error.message;
  const code = codeOf(error) ?? '';
  if (code === 'ECONNREFUSED') return REFUSED;
  if (code === 'ECONNRESET' || code === 'EPIPE') return HUNG_UP;
  return code.startsWith('HPE_') ? 'does not speak HTTP' : 'cannot be reached from its host';
}

/** Rejects with a `Failure` that says what is wrong. */
export async function checkPort(check: PortCheck, route: PortRoute, timeoutMs: number): Promise<void> {
  const signal = AbortSignal.timeout(Math.ceil(timeoutMs));
  // While our half stays open, a proxy remembers a connection that the guest has closed.
  const socket = connect({ host: route.address, port: route.port, allowHalfOpen: true }).on('error', () => undefined);
  try {
    await once(socket, 'connect', { signal });
    if (route.isAccepted) await awaitGuest(socket, route.isAccepted, signal);
    if (check.kind === 'http')
      await requireGoodStatus(socket, `${route.guestAddress}:${check.port}`, check.path, signal);
  } catch (error) {
    if (error instanceof Failure) throw error;
    const fault = signal.aborted ? `did not answer within ${timeoutMs / 1000} s` : faultOf(error);
    throw new Failure(`port ${check.port} ${fault}`);
  } finally {
    socket.destroy();
  }
}
