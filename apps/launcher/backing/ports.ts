import { randomInt } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, Failure } from '#libs/runtime';

export const LOOPBACK = '127.0.0.1';

type PortRange = Readonly<{ first: number; last: number }>;

const UNPRIVILEGED: PortRange = { first: 1024, last: 65535 };
/** Above most well-known services, and below Kubernetes' node ports. */
const QUIET: PortRange = { first: 12000, last: 19999 };
const CHOICE_ATTEMPTS = 200;
const BIND_ATTEMPTS = 25;
const BIND_PAUSE_MS = 20;

/** Ports that were chosen but may not be bound yet, so that two servers that start at once get different ones. */
const chosen = new Set<number>();

const portsIn = ({ first, last }: PortRange): number[] => Array.from({ length: last - first + 1 }, (_, i) => first + i);

/** While a server is down, any outgoing connection could take its port if that lay in the ephemeral range. */
export function candidatePorts(ephemeral: PortRange): number[] {
  for (const range of [QUIET, UNPRIVILEGED]) {
    const ports = portsIn(range).filter((port) => port < ephemeral.first || port > ephemeral.last);
    if (ports.length >= CHOICE_ATTEMPTS) return ports;
  }
  return portsIn(QUIET);
}

async function ephemeralRange(): Promise<PortRange> {
  const setting = await readFile('/proc/sys/net/ipv4/ip_local_port_range', 'utf8').catch(() => '');
  const [first = 32768, last = 60999] = setting.match(/\d+/g)?.map(Number) ?? [];
  return { first, last };
}

/** Why the port cannot be bound, if it cannot. */
function obstacleAt(port: number): Promise<string | undefined> {
  return new Promise((resolve) => {
    // A client that is reconnecting may get in, and `close` would wait for it.
    const probe = createServer((client) => client.destroy());
    probe.once('error', (error) => resolve(codeOf(error) === 'EADDRINUSE' ? 'it is in use' : error.message));
    probe.listen(port, LOOPBACK, () => probe.close(() => resolve(undefined)));
  });
}

export const isPortFree = async (port: number): Promise<boolean> => (await obstacleAt(port)) === undefined;

export async function choosePort(): Promise<number> {
  const candidates = candidatePorts(await ephemeralRange());
  let obstacle: string | undefined;
  for (let attempt = 0; attempt < CHOICE_ATTEMPTS; attempt++) {
    const port = candidates[randomInt(candidates.length)];
    if (port === undefined || chosen.has(port)) continue;
    chosen.add(port);
    obstacle = await obstacleAt(port);
    if (obstacle === undefined) return port;
  }
  throw new Failure(`Cannot find a free port on ${LOOPBACK}. The last that was tried: ${obstacle ?? 'it is in use'}.`);
}

/** Allows half a second, since a server that was just killed holds its port until the kernel has taken it apart. */
export async function requireFreePort(port: number, server: string, keptIn: string): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    const obstacle = await obstacleAt(port);
    if (obstacle === undefined) return;
    if (attempt === BIND_ATTEMPTS) {
      throw new Failure(
        `${server} cannot listen on port ${port}: ${obstacle}. Free it, or edit "port" in ${keptIn}. ` +
          'A restored or copied folder has the ports of its original, and needs others to run beside it.',
      );
    }
    await sleep(BIND_PAUSE_MS);
  }
}
