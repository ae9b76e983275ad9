import { randomUUID } from 'node:crypto';
import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { Platform, SUBJECTS } from '#libs/bus';
import { HostMonitor, type Liveness, LIVENESS_PERIOD_MS, type MonitorOutput, TICK_MS } from '#libs/control';
import { coalesce, messageOf, pause, waitAtMost } from '#libs/runtime';
import { ACTOR, Fencer } from './fencer';
import type { Heard } from './heartbeat-server';
import { MonitorMetrics } from './metrics';

export type Echo = Readonly<{ monitor: string; sentAt: number }>;

const PROBE_TIMEOUT_MS = 1000;
const CONFIRM_TIMEOUT_MS = 1000;
/** However many hosts ask for leases, Postgres is asked no more often than this. */
const CONFIRM_PERIOD_MS = 25;

/** A broken agent sends for ever, so drops are counted in full but logged only this often. */
const DROP_LOG_PERIOD_MS = 10_000;

/** Gives the pure monitor its clock and its messages, and carries out what it asks for. */
@Injectable()
export class MonitorService implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly id = randomUUID();
  private readonly stopping = new AbortController();
  private readonly logger = this.platform.logger.child({ service: ACTOR });
  private readonly metrics = new MonitorMetrics(this.platform.metrics, this.fencer);
  private monitor: HostMonitor | undefined;
  private announced = { at: -Infinity, text: '' };
  private dropLoggedAt = -Infinity;
  private confirmedAt = -Infinity;

  constructor(
    private readonly platform: Platform,
    private readonly fencer: Fencer,
  ) {}

  onApplicationBootstrap(): void {
    void this.platform.begun(this.stopping.signal).then((begun) => begun && this.begin());
  }

  onModuleDestroy(): void {
    this.stopping.abort();
  }

  /** One that throws costs the other hosts nothing. */
  hearAll(heard: readonly Heard[]): void {
    for (const { host, message } of heard) {
      try {
        this.hear(host, message);
      } catch (error) {
        this.logger.error({ host, cause: messageOf(error) }, 'cannot read a heartbeat');
      }
    }
  }

  private hear(host: string, message: unknown, probed = false): void {
    const now = performance.now();
    const dropped = this.monitor?.hear(host, message, now, probed);
    this.metrics.heard(dropped);
    if (!dropped) return this.drainSoon();
    if (now - this.dropLoggedAt < DROP_LOG_PERIOD_MS) return;
    this.dropLoggedAt = now;
    this.logger.warn({ host, cause: dropped, total: this.monitor?.liveness.dropped }, 'dropped a heartbeat');
  }

  echo({ monitor, sentAt }: Echo): void {
    if (monitor !== this.id || !this.monitor) return;
    const now = performance.now();
    this.monitor.echo(sentAt, now);
    this.drainSoon();
    const liveness: Liveness = { ...this.monitor.liveness, storageFault: this.fencer.storageFault };
    const text = JSON.stringify(liveness);
    if (text === this.announced.text && now - this.announced.at < LIVENESS_PERIOD_MS) return;
    this.announced = { at: now, text };
    this.platform.bus.emit(SUBJECTS.liveness, liveness);
  }

  connectionInterrupted(): void {
    this.monitor?.connectionInterrupted();
  }

  private begin(): void {
    const { replica, bus } = this.platform;
    const monitor = new HostMonitor(replica.cluster, performance.now(), this.fencer);
    const unsubscribe = replica.onChanges((changes) => {
      const now = performance.now();
      for (const change of changes) {
        monitor.notice(change, now);
        this.metrics.notice(change);
      }
      this.drainSoon();
    });
    const ticker = setInterval(() => bus.emit(SUBJECTS.echo, { monitor: this.id, sentAt: performance.now() }), TICK_MS);
    this.monitor = monitor;
    void this.fencer.watchFolder(this.stopping.signal);
    this.stopping.signal.addEventListener('abort', () => {
      this.monitor = undefined;
      clearInterval(ticker);
      unsubscribe();
    });
  }

  private readonly drainSoon: () => void = coalesce((): void => {
    for (const output of this.monitor?.drain(performance.now()) ?? []) void this.carryOut(output);
    if (this.monitor?.hasOrdersLeft) this.drainSoon();
  });

  private async carryOut(output: MonitorOutput): Promise<void> {
    const { bus } = this.platform;
    switch (output.kind) {
      case 'orders':
        bus.sendOrders(output.host, output.orders);
        return;
      case 'probe': {
        const answer = await bus.call(output.host, { call: 'probe' }, PROBE_TIMEOUT_MS);
        if (answer !== undefined) this.hear(output.host, answer, true);
        return this.monitor?.probeEnded(output.host, performance.now());
      }
      case 'propose': {
        const replies = await this.platform.propose(ACTOR, output.proposal.commands, this.stopping.signal);
        this.monitor?.settle(output.proposal, replies);
        this.drainSoon();
        return;
      }
      case 'confirm': {
        const isCurrent = await this.confirm();
        this.monitor?.confirmed(isCurrent);
        this.drainSoon();
        return;
      }
      case 'open-slot':
        this.fencer.openSlot(output.host);
        return;
      case 'fence': {
        const outcome = await this.fencer.carryOut(output.step);
        this.metrics.stepEnded(output.step, outcome);
        return this.monitor?.fenceStepEnded(output.step, outcome, performance.now());
      }
    }
  }

  private async confirm(): Promise<boolean> {
    const restMs = this.confirmedAt + CONFIRM_PERIOD_MS - performance.now();
    if (restMs > 0) await pause(restMs, this.stopping.signal);
    this.confirmedAt = performance.now();
    return waitAtMost(CONFIRM_TIMEOUT_MS, this.platform.replica.catchUp()).catch(() => false);
  }
}
