// Keeps one server running. Every launch, first or not, begins by ending what an earlier one left behind, so a crash of
// the server and a crash of its supervisor are mended by the same steps.
import { setTimeout as sleep } from 'node:timers/promises';
import { Failure, type Logger, messageOf, pause, type Stoppable, unlessAborted } from '#libs/runtime';
import type { Child } from './child';
import { endMarked, GRACE_MS } from './leftovers';

export type Server = Readonly<{
  name: string;
  mark: string;
  logFile: string;
  /** Writes the files that the server needs. A restart skips it, so that lost data is never replaced by none. */
  install(): Promise<void>;
  launch(): Promise<Child>;
  /** False means "not yet". It throws if waiting will not help. */
  isReady(pid: number): Promise<boolean>;
}>;

const POLL_MS = 10;
const SLOW_START_MS = 5_000;
/** Generous, since giving up on a crash recovery only makes the next start begin it again. */
const START_LIMIT_MS = 300_000;
/** A server that lasted this long was healthy, so its next back-off starts from the beginning. */
const STEADY_MS = 10_000;

export const backOffMs = (failures: number): number => Math.min(100 * 2 ** failures, 2_000);

/** Resolves once the server is ready. If it never gets there, nothing of it is left running. */
export async function supervise(server: Server, logger: Logger): Promise<Stoppable> {
  const log = logger.child({ server: server.name });
  await endMarked(server.mark);
  await server.install();
  const first = await server.launch();
  try {
    await untilReady(server, first, log);
  } catch (error) {
    await shutDown(server, first);
    throw new Failure(`${server.name} did not start: ${messageOf(error)} (see ${server.logFile})`);
  }
  log.info({ pid: first.pid }, `${server.name} is ready`);

  const stopping = new AbortController();
  const last = keepRunning(server, first, stopping.signal, log);
  let stopped: Promise<void> | undefined;
  return {
    stop() {
      stopping.abort();
      return (stopped ??= last.then((child) => shutDown(server, child)));
    },
  };
}

async function untilReady(server: Server, child: Child, log: Logger): Promise<void> {
  const deadline = performance.now() + START_LIMIT_MS;
  const notice = setInterval(() => log.warn(`Waiting for ${server.name}; see ${server.logFile}`), SLOW_START_MS);
  try {
    while (!(await server.isReady(child.pid))) {
      const ending = await Promise.race([child.ended, sleep(POLL_MS)]);
      if (ending) throw new Error(ending.cause);
      if (performance.now() > deadline) throw new Error(`it was not ready within ${START_LIMIT_MS / 1000} s`);
    }
  } finally {
    clearInterval(notice);
  }
}

/** Restarts the server until `signal` aborts, and then gives its latest process. */
async function keepRunning(server: Server, first: Child, signal: AbortSignal, log: Logger): Promise<Child> {
  let child = first;
  let failures = 0;
  for (;;) {
    const since = performance.now();
    let cause = (await unlessAborted(signal, child.ended).catch(() => undefined))?.cause;
    if (performance.now() - since >= STEADY_MS) failures = 0;
    while (cause !== undefined) {
      const delayMs = backOffMs(failures++);
      log.error({ delayMs }, `${server.name} is down and will be restarted: ${cause}`);
      await pause(delayMs, signal);
      if (signal.aborted) break;
      try {
        await endMarked(server.mark);
        child = await server.launch();
        cause = undefined;
        log.info({ pid: child.pid }, `${server.name} was restarted`);
      } catch (error) {
        cause = messageOf(error);
      }
    }
    if (signal.aborted) return child;
  }
}

async function shutDown(server: Server, child: Child): Promise<void> {
  // The child is signalled by its pid as well, since one that was spawned an instant ago shows no mark yet.
  child.kill('SIGINT');
  const limit = setTimeout(() => child.kill('SIGKILL'), GRACE_MS);
  try {
    await endMarked(server.mark);
    await child.ended;
  } finally {
    clearTimeout(limit);
  }
}
