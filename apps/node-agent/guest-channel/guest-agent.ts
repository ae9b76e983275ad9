// Talks to the QEMU guest agent in one guest.
//
// The socket accepts requests whether or not anything in the guest is listening, and they wait there. So a command is
// sent only just after the agent has answered; otherwise it might run long after its caller was told that it failed.
//
// All callers share one connection and match replies by id. None closes the connection when it gives up, and a poll
// waits for one step of a transfer at most. Only a freeze holds them back for longer, as the agent would refuse them.
//
// A file marks a freeze until its thaw is answered. Whoever looks after the guest next, even with no agent, finds that.
import { randomInt } from 'node:crypto';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { codeOf, Failure, messageOf, unlessAborted, waitAtMost } from '#libs/runtime';
import { RUN_FILES } from '../runs/run-folder';
import { CommandRefused } from '../system/json-socket';
import { addressesIn } from './addresses';
import { AgentSocket } from './agent-socket';
import {
  ExecBlocked,
  type ExecInput,
  execRequest,
  type ExecResult,
  execStatusSchema,
  programRequest,
  resultOf,
  type Script,
  scriptRequest,
} from './exec';

/** A request is lost if the agent dies while reading it, so it is repeated. */
const SYNC_TIMEOUT_MS = 5000;
const RECONNECT_PAUSE_MS = 100;
const POLL_MS = { first: 10, longest: 250 };
/** A freeze writes out all that the guest has cached. */
const FREEZE_TIMEOUT_MS = 60_000;
const THAW_TIMEOUT_MS = 10_000;
const SET_TIME_TIMEOUT_MS = 60_000;
/** Setting a clock is no more exact than this, and a needless step could go backward. */
const CLOCK_SLACK_MS = 500;
/** How long after its limit a command is waited for, to see it killed. The gateway waits longer. */
const KILL_GRACE_MS = 3000;
const SIGKILL = 9;

/** How each version of the guest agent refuses a command that its settings forbid. */
const BLOCKED = /guest-exec(-status)? has been disabled/;
const FILES_BLOCKED = /guest-file-\w+ has been disabled/;

const NO_AGENT =
  'Unless the guest is still booting, it has no guest agent, which exec, push and pull need. ' +
  'Install qemu-guest-agent in it, for instance with "packages: [qemu-guest-agent]" in its user data, and start it.';
const SILENT_AGENT = 'It has answered before, so the guest may be rebooting or busy, or qemu-guest-agent has stopped.';

const NO_FILES =
  'The guest agent blocks access to files, as it does by default on RHEL and its kin. Allow the guest-file commands ' +
  'in the guest (there, in /etc/sysconfig/qemu-ga), and restart qemu-guest-agent.';

const startedSchema = z.object({ pid: z.int() });

type FrozenWork<T> = (whyUnfrozen: string | null) => Promise<T>;

type TimeLeft = () => number;

function countDown(timeoutMs: number): TimeLeft {
  const deadlineMs = performance.now() + timeoutMs;
  return () => Math.max(0, Math.ceil(deadlineMs - performance.now()));
}

const noAnswerWithin = (timeoutMs: number): string => `The guest agent did not answer within ${timeoutMs / 1000} s.`;

const ignore = (): void => undefined;

export class GuestAgent {
  /** The guest is known to have an agent. */
  hasAnswered = false;
  private readonly socket = new AgentSocket(this.folder);
  private reset = new AbortController();
  /** The step of a transfer that is last in line. */
  private lastStep: Promise<unknown> = Promise.resolve();
  /** Set during a freeze, and resolved after its thaw. */
  private freeze: Promise<void> | undefined;
  private thawing: Promise<void> | undefined;
  private settingTime = Promise.resolve();
  /** A clock that is about to be read needs no second try beside it, however often its guest is paused. */
  private awaitsClock = false;

  constructor(private readonly folder: string) {}

  /** Aborts when the guest next reboots. */
  get nextReset(): AbortSignal {
    return this.reset.signal;
  }

  noteReset(): void {
    this.reset.abort();
    this.reset = new AbortController();
  }

  exec(command: readonly string[], timeoutMs: number, input?: ExecInput): Promise<ExecResult> {
    return this.execute(command[0] ?? '', (leftMs) => execRequest(command, leftMs, input), timeoutMs, KILL_GRACE_MS);
  }

  /** With no shell, for a program that is trusted to end soon and to print little. */
  runProgram(command: readonly string[], timeoutMs: number): Promise<ExecResult> {
    return this.execute(command[0] ?? '', () => programRequest(command), timeoutMs, 0);
  }

  /** Waits for a guest that is booting. */
  async awaitAnswer(timeoutMs: number): Promise<void> {
    if (!(await this.synchronise(countDown(timeoutMs))))
      throw new Failure(`${noAnswerWithin(timeoutMs)} ${this.hasAnswered ? SILENT_AGENT : NO_AGENT}`);
  }

  /** One step of a file's transfer. These take turns, so that no number of transfers can crowd out a health check. */
  transfer<T>(
    command: string,
    args: object,
    schema: z.ZodType<T>,
    timeoutMs: number,
    reset = this.nextReset,
  ): Promise<T> {
    const leftMs = countDown(timeoutMs);
    const step = this.lastStep.then(async () => {
      reset.throwIfAborted();
      return schema.parse(await unlessAborted(reset, this.ask(command, args, leftMs)));
    });
    this.lastStep = step.catch(ignore);
    return step.catch((error: unknown) => {
      throw this.explain(error, reset.aborted ? 'The guest rebooted during the transfer.' : noAnswerWithin(timeoutMs));
    });
  }

  runScript(script: Script, timeoutMs: number): Promise<ExecResult> {
    return this.execute('sh', () => scriptRequest(script), timeoutMs, 0);
  }

  /** Leaves out loopback, link-local and site-local addresses. Rejects if the agent does not answer. */
  async addresses(timeoutMs: number): Promise<string[]> {
    const leftMs = countDown(timeoutMs);
    if (!(await this.synchronise(leftMs))) throw new Failure(noAnswerWithin(timeoutMs));
    try {
      return addressesIn(await this.ask('guest-network-get-interfaces', {}, leftMs));
    } catch (error) {
      throw this.explain(error, noAnswerWithin(timeoutMs));
    }
  }

  /** Does the work with the guest's file systems frozen if that is possible, and otherwise tells the work why not. */
  async frozen<T>(work: FrozenWork<T>): Promise<T> {
    if (!(await this.synchronise(countDown(SYNC_TIMEOUT_MS)).catch(() => false)))
      return work('its guest agent does not answer');
    await this.thawIfMarked();
    while (this.freeze) await this.freeze;
    const result = this.freezeFor(work);
    this.freeze = result.then(ignore, ignore).then(() => (this.freeze = undefined));
    return result;
  }

  /** Ends a freeze whose maker died before the thaw, if there is one. It never rejects. */
  async thaw(): Promise<void> {
    const answers = await this.synchronise(countDown(SYNC_TIMEOUT_MS)).catch(() => false);
    if (answers && !this.freeze && (await this.askToThaw())) this.unmarkUnlessFreezing();
  }

  /** As `thaw`, but it costs next to nothing unless a freeze is marked. The guest must be executing. */
  thawIfMarked(): Promise<void> {
    if (this.freeze || !existsSync(this.mark)) return Promise.resolve();
    return (this.thawing ??= this.thaw().finally(() => (this.thawing = undefined)));
  }

  /** Sets the guest's clock to the host's, if it can. Commands wait for that. It never rejects. */
  setTime(): Promise<void> {
    if (this.awaitsClock) return this.settingTime;
    // A guest with a late clock is better than a resume that fails.
    return (this.settingTime = this.correctClock(countDown(SET_TIME_TIMEOUT_MS)).catch(ignore));
  }

  /** After a resume or a migration, the agent may hold half a request from another QEMU. Calls under way go on. */
  resync(): void {
    this.socket.reset();
  }

  /** Fails every call, present and future, with this reason. */
  close(reason: string): void {
    this.socket.close(reason);
  }

  private get mark(): string {
    return join(this.folder, RUN_FILES.frozen);
  }

  /** Says whether the guest answered. One that refuses would refuse again. */
  private askToThaw(): Promise<boolean> {
    return this.call('guest-fsfreeze-thaw', THAW_TIMEOUT_MS).then(
      () => true,
      (error: unknown) => error instanceof CommandRefused,
    );
  }

  private unmarkUnlessFreezing(): void {
    if (!this.freeze) this.unmark();
  }

  private unmark(): void {
    try {
      rmSync(this.mark, { force: true });
    } catch {
      // A mark that stays costs only another thaw.
    }
  }

  private async correctClock(leftMs: TimeLeft): Promise<void> {
    this.awaitsClock = true;
    if (!(await this.synchronise(leftMs).finally(() => (this.awaitsClock = false)))) return;
    const nanoseconds = await this.ask('guest-get-time', {}, leftMs).catch(ignore);
    if (typeof nanoseconds === 'number' && Math.abs(nanoseconds / 1e6 - Date.now()) < CLOCK_SLACK_MS) return;
    await this.ask('guest-set-time', { time: Date.now() * 1e6 }, leftMs);
  }

  private async execute(
    program: string,
    request: (leftMs: number) => object,
    timeoutMs: number,
    graceMs: number,
  ): Promise<ExecResult> {
    const [leftMs, graceLeftMs] = [countDown(timeoutMs), countDown(timeoutMs + graceMs)];
    await this.awaitAnswer(timeoutMs);
    await waitAtMost(leftMs() / 2, this.settingTime);
    const overdue = `The command did not end within ${timeoutMs / 1000} s`;
    try {
      const { pid } = startedSchema.parse(await this.ask('guest-exec', request(leftMs()), leftMs));
      const status = await this.awaitExit(pid, graceLeftMs);
      if (status.signal === SIGKILL && leftMs() === 0) throw new Failure(`${overdue}, and was killed.`);
      return resultOf(program, status);
    } catch (error) {
      const late = `${overdue}, and the guest has yet to say that it was killed.`;
      const broken = 'The connection to the guest agent broke while the command ran.';
      throw this.explain(error, this.socket.isOpen ? late : broken);
    }
  }

  private explain(error: unknown, otherwise: string): Failure {
    if (this.socket.closedBecause !== undefined) return new Failure(this.socket.closedBecause);
    if (error instanceof Failure) return error;
    if (error instanceof CommandRefused && BLOCKED.test(error.message)) return new ExecBlocked();
    if (error instanceof CommandRefused && FILES_BLOCKED.test(error.message)) return new Failure(NO_FILES);
    if (error instanceof CommandRefused) return new Failure(`The guest agent refused: ${error.message.slice(0, 300)}`);
    return new Failure(error instanceof z.ZodError ? 'The guest agent gave an answer that makes no sense.' : otherwise);
  }

  private call(command: string, timeoutMs: number, args: object = {}): Promise<unknown> {
    return this.socket.call(command, args, timeoutMs);
  }

  /** Clears whatever half-sent messages an earlier client left in either direction, and waits for an answer. */
  private async synchronise(leftMs: TimeLeft): Promise<boolean> {
    while (leftMs() > 0) {
      try {
        const args = { id: randomInt(2 ** 31) };
        await this.socket.call('guest-sync-delimited', args, Math.min(SYNC_TIMEOUT_MS, leftMs()), true);
        this.hasAnswered = true;
        return true;
      } catch {
        this.socket.assertOpen();
        await sleep(Math.min(RECONNECT_PAUSE_MS, leftMs()));
      }
    }
    return false;
  }

  /** Sends a command that a frozen guest would refuse. It also ends a freeze whose maker died before the thaw. */
  private async ask(command: string, args: object, leftMs: TimeLeft): Promise<unknown> {
    const send = async (): Promise<unknown> => {
      while (this.freeze && leftMs() > 0) await waitAtMost(leftMs(), this.freeze);
      if (this.freeze)
        throw new Failure("The guest's file systems are frozen for a snapshot or a backup. Try again after it.");
      return this.call(command, leftMs(), args);
    };
    try {
      return await send();
    } catch (error) {
      if (!(error instanceof CommandRefused)) throw error;
      if ((await this.call('guest-fsfreeze-status', leftMs()).catch(ignore)) !== 'frozen') throw error;
      if (!this.freeze) await this.call('guest-fsfreeze-thaw', leftMs());
      return send();
    }
  }

  private async freezeFor<T>(work: FrozenWork<T>): Promise<T> {
    try {
      // It need not outlast a power cut, which the guest does not either.
      writeFileSync(this.mark, '');
    } catch (error) {
      return work(`its host could not record the freeze (${codeOf(error) ?? 'unknown'})`);
    }
    const whyUnfrozen = await this.call('guest-fsfreeze-freeze', FREEZE_TIMEOUT_MS).then(
      (count) => (count === 0 ? 'it has no file system that can be frozen' : null),
      (error: unknown) => `the freeze failed: ${messageOf(error).slice(0, 200)}`,
    );
    try {
      return await work(whyUnfrozen);
    } finally {
      // Even a freeze that timed out may yet happen. The agent works in order, so this comes after it.
      if (await this.askToThaw()) this.unmark();
    }
  }

  private async awaitExit(pid: number, leftMs: TimeLeft): Promise<z.infer<typeof execStatusSchema>> {
    for (let pauseMs = POLL_MS.first; leftMs() > 0; pauseMs = Math.min(pauseMs * 1.5, POLL_MS.longest)) {
      await sleep(Math.min(pauseMs, leftMs()));
      // The result can be read only once, so this call gets all the time there is rather than a second try.
      const status = execStatusSchema.parse(await this.ask('guest-exec-status', { pid }, leftMs));
      if (status.exited) return status;
    }
    throw new Error('out of time');
  }
}
