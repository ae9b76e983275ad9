// Runs one hook to its end in one guest. All that matters is kept in the guest, and every call to it can be repeated,
// so a runner can be dropped at any moment and another, on any host, take its place.
import { hash, randomUUID } from 'node:crypto';
import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { HookOrder } from '#libs/control';
import { type Logger, messageOf } from '#libs/runtime';
import type { Driver } from '../drivers/driver';
import { ExecBlocked, type ExecResult } from '../guest-channel';
import { type Answer, type Ending, readAnswer, timeoutError } from './answer';
import { compress } from './archive';
import { APPEND, CALL, INSTALL, type ToolsArchive } from './tools-archive';

export type HookGateway = Readonly<{
  download(url: string, signal: AbortSignal): Promise<Readable>;
  /** Gives the digest of the blob. */
  uploadOutput(order: HookOrder, output: Buffer, signal: AbortSignal): Promise<string>;
}>;

/** A hook's name, and the archive of what its tools read. */
export type PackedContext = Readonly<{ name: string; archive: Buffer }>;

export type HookRunnerParts = Readonly<{
  driver: Pick<Driver, 'runScript'>;
  gateway: HookGateway;
  tools: ToolsArchive;
  /** How long a running guest may leave calls unanswered. */
  maxSilenceMs: number;
  logger: Logger;
}>;

/** A step waits a few seconds in the guest. One that a reboot swallowed is missed only after this. */
const STEP_TIMEOUT_MS = 20_000;
const MIN_STEP_MS = 250;
const INSTALL_TIMEOUT_MS = 300_000;
/** The guest agent holds several copies of a request, and a guest may have little memory. */
const PART_BYTES = 512 * 1024;
const PAUSE_MS = { first: 250, longest: 5000 };
/** A guest that is shutting down kills scripts, so one failure proves nothing. */
const MAX_FAILURES = 5;
/** Tools, charm and context are each asked for once, and again only after a failure. */
const MAX_REQUESTS = 12;

/** User data may be about to allow commands, so a guest agent that blocks them gets this long. */
const BLOCKED_TIMEOUT_MS = 120_000;

const NOTHING = Buffer.alloc(0);
const CANNOT_RUN = 'the guest could not run it: its disk may be full, or it may lack a program such as tar';

class NoAnswer extends Error {}

class ScriptFailed extends Error {
  constructor(readonly printed: Buffer) {
    super(CANNOT_RUN);
  }
}

export class HookRunner {
  private requests = 0;
  private silentMs = 0;
  private ranMs = 0;
  private blockedSinceMs: number | undefined;

  constructor(
    private readonly run: string,
    private readonly newestOrder: () => HookOrder,
    private readonly context: PackedContext,
    private readonly parts: HookRunnerParts,
    private readonly signal: AbortSignal,
  ) {}

  private get order(): HookOrder {
    return this.newestOrder();
  }

  /** Rejects if it is aborted. */
  async ending(): Promise<Ending> {
    // Most hooks are absent or short, and end in the very step that brings their context.
    let stage: Answer = 'needs-context';
    for (let failures = 0; typeof stage === 'string';) {
      try {
        stage = await this.advance(stage);
        if (stage === 'running') failures = 0;
      } catch (error) {
        if (!(error instanceof ScriptFailed || error instanceof NoAnswer)) throw error;
        if (error instanceof ScriptFailed && ++failures >= MAX_FAILURES)
          return { error: CANNOT_RUN, printed: error.printed };
        const reason = this.reasonToGiveUp(error);
        if (reason !== undefined) return { error: reason, printed: Buffer.from(error.message) };
        // Whatever was under way may have been done, so the guest is asked what it needs.
        stage = 'running';
        await sleep(PAUSE_MS.first * 2 ** failures, undefined, { signal: this.signal });
        if (error instanceof NoAnswer) this.silentMs += PAUSE_MS.first * 2 ** failures;
      }
    }
    return stage;
  }

  /** Why the guest is waited for no longer, if that is so. */
  private reasonToGiveUp({ cause }: Error): string | undefined {
    const { maxSilenceMs } = this.parts;
    if (!(cause instanceof ExecBlocked)) return this.silentMs >= maxSilenceMs ? noAgentFor(maxSilenceMs) : undefined;
    this.blockedSinceMs ??= performance.now();
    const blockedMs = performance.now() - this.blockedSinceMs;
    return blockedMs >= Math.min(maxSilenceMs, BLOCKED_TIMEOUT_MS) ? cause.message : undefined;
  }

  private async advance(stage: Exclude<Answer, Ending>): Promise<Answer> {
    if (stage === 'running') return this.follow();
    if (stage === 'needs-context') return this.step(this.context.archive, this.context.name);
    const { tools, logger } = this.parts;
    const { hook, unit, charm } = this.order;
    if (stage === 'needs-tools') {
      await this.send(INSTALL, [tools.version], tools.archive, INSTALL_TIMEOUT_MS);
    } else {
      const archive = await compress(await fromGateway(() => this.fetchCharm(), hook, logger, this.signal));
      await this.call(['install-charm', unit, charm.digest], archive, INSTALL_TIMEOUT_MS);
    }
    return 'needs-context';
  }

  /** The guest paces the steps and enforces the time limit, but it is trusted with neither. */
  private async follow(): Promise<Answer> {
    const beganMs = performance.now();
    const answer = await this.step(NOTHING);
    if (answer !== 'running') return answer;
    await sleep(Math.max(0, beganMs + MIN_STEP_MS - performance.now()), undefined, { signal: this.signal });
    if (!this.order.hold) this.ranMs += performance.now() - beganMs;
    const isOverdue = this.ranMs > this.order.timeoutMs + this.parts.maxSilenceMs;
    return isOverdue ? { error: timeoutError(this.order), printed: NOTHING } : answer;
  }

  private async step(context: Buffer, name = ''): Promise<Answer> {
    const { unit, hook, charm, timeoutMs, hold } = this.order;
    const args = [unit, hook, charm.digest, String(Math.ceil(timeoutMs / 1000)), hold ? 'hold' : 'run', name];
    const result = await this.call(['step', ...args], context, STEP_TIMEOUT_MS);
    const answer = readAnswer(result, this.order);
    const asksAgain = typeof answer === 'string' && answer !== 'running' && ++this.requests > MAX_REQUESTS;
    if (!answer || asksAgain) throw new ScriptFailed(result.stderr);
    return answer;
  }

  private async call(command: readonly string[], input: Buffer, timeoutMs: number): Promise<ExecResult> {
    const head = [this.order.hook, this.parts.tools.version];
    if (input.length <= PART_BYTES) return this.send(CALL, [...head, '-', ...command], input, timeoutMs);
    const upload = randomUUID();
    for (let at = 0; at < input.length; at += PART_BYTES)
      await this.send(APPEND, [upload], input.subarray(at, at + PART_BYTES), INSTALL_TIMEOUT_MS);
    return this.send(CALL, [...head, upload, ...command], NOTHING, INSTALL_TIMEOUT_MS);
  }

  private async send(script: string, args: readonly string[], input: Buffer, timeoutMs: number): Promise<ExecResult> {
    this.signal.throwIfAborted();
    const { driver, maxSilenceMs } = this.parts;
    const beganMs = performance.now();
    const result = await driver
      .runScript(this.run, { script, args, input }, Math.min(timeoutMs, maxSilenceMs))
      .catch((error: unknown) => {
        this.silentMs += performance.now() - beganMs;
        throw new NoAnswer(`${messageOf(error)}\n`, { cause: error });
      });
    this.silentMs = 0;
    if (result.exitCode !== 0) throw new ScriptFailed(result.stderr);
    return result;
  }

  private async fetchCharm(): Promise<Buffer> {
    const { url, digest } = this.order.charm;
    const tar = await buffer(await this.parts.gateway.download(url, this.signal));
    if (`sha256:${hash('sha256', tar)}` !== digest) throw new Error(`what arrived is not the charm ${digest}`);
    return tar;
  }
}

/** A gateway's trouble is not the hook's. If the hook is wanted no longer, the orders soon say so. */
export async function fromGateway<T>(
  request: () => Promise<T>,
  hook: string,
  logger: Logger,
  signal: AbortSignal,
): Promise<T> {
  for (let pauseMs = PAUSE_MS.first; ; pauseMs = Math.min(pauseMs * 2, PAUSE_MS.longest)) {
    try {
      return await request();
    } catch (error) {
      signal.throwIfAborted();
      if (pauseMs === PAUSE_MS.first) logger.warn({ hook, cause: messageOf(error) }, 'a hook waits for the gateway');
      await sleep(pauseMs, undefined, { signal });
    }
  }
}

const noAgentFor = (maxSilenceMs: number): string =>
  `no guest agent ran a command for ${maxSilenceMs / 1000} s, and hooks need one. Install qemu-guest-agent in the ` +
  'image, or put "packages: [qemu-guest-agent]" in the user data, and start it with guest-exec allowed';
