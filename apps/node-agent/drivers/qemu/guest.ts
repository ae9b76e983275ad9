// Looks after one run, from its launch or its rediscovery until its process is gone.
//
// One loop compares what is wanted with what QEMU says and takes the next step, so a new agent carries on wherever the
// last one died. Only /proc decides that a run has ended. A monitor that fails or stays silent is tried again, and
// holds up no other guest.
import { readFile } from 'node:fs/promises';
import type { GuestStatus } from '#libs/control';
import { type Logger, messageOf } from '#libs/runtime';
import { causeOfDeath } from './cause-of-death';
import { inOrderOf } from './forwards';
import { GuestAgent } from './guest-agent';
import { Monitor } from './monitor';
import {
  type Command,
  type HeldProcess,
  isAlive,
  isFromEarlierBoot,
  type ProcessId,
  sendSignal,
  spawnHeld,
} from './process';
import type { End, RunFolder, RunRecord } from './run-folder';
import { Alarm, waitAtMost } from './waiting';

/** Also how often the power button is pressed: a guest that is still booting misses it. */
const STEADY_TICK_MS = 1000;
/** While QEMU is coming or going. */
const BUSY_TICK_MS = 40;
/** SIGTERM lets QEMU flush what it knows of its disks. */
const TERM_GRACE_MS = 2000;
/** How long a frozen guest can delay the agent's start. */
const FIRST_LOOK_MS = 2000;

/** The states in which QEMU lives on though its guest is over. */
const END_BY_QEMU_STATE: Readonly<Partial<Record<string, End>>> = {
  shutdown: { state: 'exited' },
  'internal-error': { state: 'failed', reason: 'QEMU stopped the guest after an internal error', booted: true },
};

/** Gets the files of a run ready, and says how to start it. */
export type Prepare = (signal: AbortSignal) => Promise<Command>;

export class Guest {
  readonly agent: GuestAgent;
  onChange: (status: GuestStatus) => void = () => undefined;

  private current: GuestStatus;
  private readonly monitor: Monitor;
  private readonly logger: Logger;
  private readonly alarm = new Alarm();
  private readonly launching = new AbortController();
  private watching = Promise.resolve();
  private child: HeldProcess | undefined;
  private wantsShutdown = false;
  private killedAtMs: number | undefined;
  private released = false;
  private inTrouble = false;

  constructor(
    readonly folder: RunFolder,
    logger: Logger,
  ) {
    const { run, boot } = folder.record;
    this.current = boot ? { state: 'running', forwards: boot.forwards } : { state: 'starting' };
    this.logger = logger.child({ run });
    this.monitor = new Monitor(folder.path, () => this.alarm.ring());
    this.agent = new GuestAgent(folder.path);
  }

  get record(): RunRecord {
    return this.folder.record;
  }

  get status(): GuestStatus {
    return this.current;
  }

  get hasEnded(): boolean {
    return this.current.state === 'exited' || this.current.state === 'failed';
  }

  /** Settles when the run has ended, or has been released. */
  get finished(): Promise<void> {
    return this.watching;
  }

  start(prepare: Prepare): void {
    this.watching = this.launch(prepare).then(() => this.watch());
  }

  /** Takes over from an earlier agent, and waits briefly to learn what happened since. */
  async reattach(): Promise<void> {
    const firstLook = new Promise<void>((resolve) => {
      this.watching = this.watch(resolve);
    });
    await waitAtMost(FIRST_LOOK_MS, Promise.race([firstLook, this.watching]));
  }

  shutdown(): void {
    this.wantsShutdown = true;
    if (this.record.boot) this.alarm.ring();
    else this.kill();
  }

  kill(end: End = { state: 'exited' }): void {
    this.expectEnd(end);
    this.killedAtMs ??= performance.now();
    this.interrupt();
  }

  /** Fixes what the end of the run will be reported as. The first word stands. */
  expectEnd(end: End): void {
    if (this.record.end) return;
    // A full disk must not keep a guest from being killed, or its end from being told.
    this.folder.update({ end }).catch((error: unknown) => {
      this.logger.error({ reason: messageOf(error) }, 'cannot record how a run ends');
    });
  }

  /** Stops looking after the guest, which runs on. */
  async release(): Promise<void> {
    this.released = true;
    this.interrupt();
    await this.watching;
    this.disconnect('The agent of this host is stopping.');
    await this.folder.flushed();
  }

  private interrupt(): void {
    this.launching.abort();
    this.monitor.disconnect();
    this.alarm.ring();
  }

  private disconnect(reason: string): void {
    this.monitor.disconnect();
    this.agent.close(reason);
  }

  private async launch(prepare: Prepare): Promise<void> {
    const { signal } = this.launching;
    try {
      await this.folder.create();
      const command = await prepare(signal);
      signal.throwIfAborted();
      this.child = await spawnHeld(command, this.folder.path, this.folder.file('output'));
      void this.child.ended.then(() => this.alarm.ring());
      await this.folder.update({ process: this.child.id });
      signal.throwIfAborted();
      this.child.release();
    } catch (error) {
      this.child?.cancel();
      if (!signal.aborted) this.expectEnd({ state: 'failed', reason: messageOf(error), booted: false });
    }
  }

  private async watch(onSteady?: () => void): Promise<void> {
    while (!this.released) {
      try {
        const { process } = this.record;
        if (!process || !isAlive(process)) {
          await this.finish();
          return;
        }
        await (this.killedAtMs === undefined ? this.tend() : this.terminate(process, this.killedAtMs));
        this.inTrouble = false;
        if (this.isSteady) onSteady?.();
      } catch (error) {
        this.noteTrouble(messageOf(error));
      }
      await this.alarm.sleep(this.isSteady ? STEADY_TICK_MS : BUSY_TICK_MS);
    }
  }

  private get isSteady(): boolean {
    return this.current.state === 'running' && this.killedAtMs === undefined;
  }

  private async tend(): Promise<void> {
    const state = await this.monitor.state();
    const end = END_BY_QEMU_STATE[state];
    if (end) {
      this.kill(end);
      return;
    }
    if (state === 'prelaunch') await this.boot();
    const { boot } = this.record;
    if (boot && this.current.state === 'starting') this.report({ state: 'running', forwards: boot.forwards });
    if (this.wantsShutdown) await this.monitor.pressPowerButton();
  }

  private async boot(): Promise<void> {
    const forwards = inOrderOf(this.record.spec.forwards, await this.monitor.openForwards());
    try {
      await this.folder.update({ boot: { forwards } });
    } catch (error) {
      this.kill({ state: 'failed', reason: `Cannot record its boot: ${messageOf(error)}`, booted: false });
      throw error;
    }
    if (this.killedAtMs === undefined) await this.monitor.resume();
  }

  private async terminate(process: ProcessId, killedAtMs: number): Promise<void> {
    await waitAtMost(TERM_GRACE_MS, this.folder.flushed());
    sendSignal(process, performance.now() - killedAtMs < TERM_GRACE_MS ? 'SIGTERM' : 'SIGKILL');
  }

  private async finish(): Promise<void> {
    const unexpected = await this.autopsy();
    this.expectEnd(unexpected);
    await this.folder.flushed();
    this.disconnect('The guest has stopped.');
    this.report(this.record.end ?? unexpected);
  }

  private async autopsy(): Promise<End> {
    const { process, boot } = this.record;
    const reason = causeOfDeath({
      spawned: process !== undefined,
      hostRestarted: process !== undefined && isFromEarlierBoot(process),
      signal: (await this.child?.ended) ?? null,
      output: await readFile(this.folder.file('output'), 'utf8').catch(() => ''),
    });
    return { state: 'failed', reason, booted: boot !== undefined };
  }

  private report(status: GuestStatus): void {
    this.current = status;
    this.onChange(status);
  }

  /** Logs the first of a series. The monitor is expected to be absent while QEMU is coming or going. */
  private noteTrouble(reason: string): void {
    if (this.inTrouble || this.released) return;
    this.inTrouble = true;
    this.logger[this.isSteady ? 'warn' : 'debug']({ reason }, 'cannot reach a guest; trying again');
  }
}
