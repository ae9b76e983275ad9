// Carries out the pure agent's actions through a driver, and tells it what comes of them.
import {
  Agent,
  type AgentAction,
  type GuestStatus,
  type HostDescription,
  type JobOrder,
  type Orders,
  type OutgoingHeartbeat,
  type PoolReport,
  type Seen,
  type ShortOrders,
} from '#libs/control';
import { endsRun } from '#libs/domain';
import { logFailure, type Logger, messageOf, repeat } from '#libs/runtime';
import type { Driver, StatusListener, Survey } from '../drivers/driver';
import type { Fencing } from '../fencing';
import { HealthChecker } from '../health/health-checker';
import { Polling } from '../health/polling';
import { HookScheduler, type RunHook } from '../hooks';

/** Free space and bridges change without telling anybody. */
const SURVEY_MS = 2000;

/** Free space moves all the time, and any change makes a heartbeat go whole. */
const steadied = <Now extends number | undefined>(toldMiB: number | undefined, nowMiB: Now): number | Now =>
  toldMiB !== undefined && nowMiB !== undefined && Math.abs(toldMiB - nowMiB) < toldMiB / 100 ? toldMiB : nowMiB;

const steadiedPool = (told: readonly PoolReport[] | undefined, now: PoolReport): PoolReport => {
  const { freeMiB, totalMiB } = told?.find(({ name }) => name === now.name) ?? now;
  // The size of a Ceph pool, or of a ZFS data set, moves with what its neighbours use.
  return { ...now, freeMiB: steadied(freeMiB, now.freeMiB), totalMiB: steadied(totalMiB, now.totalMiB) };
};

/** A host with nothing to kill, or with no shared storage, has no `fencing`. */
export type GuestsParts = Readonly<{ driver: Driver; fencing?: Fencing | undefined; runHook: RunHook; logger: Logger }>;

export class Guests {
  /** Called whenever the agent may have news. */
  onChange: () => void = () => undefined;
  private readonly jobs = new Map<string, AbortController>();
  private readonly polling: Polling | undefined;
  private readonly health: HealthChecker;
  private readonly hooks: HookScheduler;
  private stopSurveys: (() => void) | undefined;

  private constructor(
    readonly agent: Agent,
    private readonly parts: GuestsParts,
    private survey: Survey,
  ) {
    const { driver, runHook, logger } = parts;
    this.hooks = new HookScheduler(runHook, (run, outcome) => this.tell(() => agent.hookEnded(run, outcome)));
    this.health = new HealthChecker(driver, {
      checked: (run, policy, fault) => this.tell(() => agent.checked(run, policy, fault, performance.now())),
      drained: (run, outcome) => this.tell(() => agent.drained(run, outcome)),
    });
    // A simulated host never changes, and has nobody to ask.
    if (driver.accelerator === 'simulated') return;
    this.polling = new Polling(driver, (run, report) => this.tell(() => agent.polled(run, report)), logger);
    this.stopSurveys = repeat('survey this host', SURVEY_MS, logger, async () => this.describe(await driver.survey()));
  }

  /** Finds every guest before the opening heartbeat, which would otherwise report them lost. */
  static async open(parts: GuestsParts, description: HostDescription, seen: Seen | null): Promise<Guests> {
    const { driver, fencing } = parts;
    const early: Parameters<StatusListener>[] = [];
    let listener: StatusListener = (...status) => void early.push(status);
    const found = await driver.open((run, status) => listener(run, status));
    const guests = new Guests(new Agent(description, seen, found), parts, await driver.survey());
    await fencing?.open({
      faultChanged: () => guests.announce(),
      leaseLost: () => guests.agent.lease.forfeit(),
    });
    guests.announce();
    listener = (run, status) => guests.observe(run, status);
    for (const { run, status } of found) guests.updateChecks(run, status);
    for (const [run, status] of early) listener(run, status);
    return guests;
  }

  async close(): Promise<void> {
    this.stopSurveys?.();
    this.polling?.stop();
    this.health.stop();
    this.hooks.stop();
    for (const job of this.jobs.values()) job.abort();
    await this.parts.driver.close();
    await this.parts.fencing?.close();
  }

  heartbeat(heartbeatMs: number): OutgoingHeartbeat {
    const now = this.now();
    this.parts.fencing?.beat(now, heartbeatMs);
    const progress = this.parts.driver.progress?.();
    if (progress) this.agent.describe({ progress: progress.length > 0 ? progress : undefined });
    return this.agent.heartbeat(now, this.parts.fencing?.minEpoch);
  }

  /** It does not wait for the orders to be stored, so a slow disk cannot let the lease lapse. */
  renewLease(orders: Orders | ShortOrders): void {
    const renewal = this.agent.lease.renew(orders, this.now());
    if (renewal) this.parts.fencing?.renew(renewal);
    this.parts.driver.hearOrders?.();
  }

  obey(orders: Orders): void {
    const { driver, logger } = this.parts;
    driver
      .provide?.(orders)
      .then(async (hasNews) => (hasNews ? this.announce(await driver.survey()) : undefined))
      .catch(logFailure(logger, 'cannot survey this host'));
    for (const action of this.agent.obey(orders, this.now())) this.perform(action);
  }

  private tell(news: () => void): void {
    news();
    this.onChange();
  }

  private now(): number {
    return this.parts.fencing?.now() ?? performance.now();
  }

  private announce(survey = this.survey): void {
    this.describe(survey);
    this.agent.hasNews = true;
    this.onChange();
  }

  private describe(survey: Survey): void {
    const { features, bridges, storageFault, offersAt } = survey;
    const diskFreeMiB = steadied(this.survey.diskFreeMiB, survey.diskFreeMiB);
    const sharedFreeMiB = steadied(this.survey.sharedFreeMiB, survey.sharedFreeMiB);
    const pools = survey.pools?.map((pool) => steadiedPool(this.survey.pools, pool));
    this.survey = { ...survey, diskFreeMiB, sharedFreeMiB, pools };
    const fault = this.parts.fencing?.fault;
    this.agent.describe({
      features: fault === null ? [...features, 'fencing'] : [...features],
      fencingFault: fault ?? undefined,
      storageFault,
      bridges: [...bridges],
      diskFreeMiB,
      sharedFreeMiB,
      pools,
      offersAt,
    });
  }

  private perform(action: AgentAction): void {
    const { driver } = this.parts;
    switch (action.do) {
      case 'start':
        return driver.start(action.run);
      case 'steer':
        return driver.steer(action.run, action.desired);
      case 'keep':
        return driver.keep?.(action.run, action.preferences);
      case 'forget':
        return void driver.forget(action.run).catch(logFailure(this.parts.logger, 'cannot forget a run'));
      case 'watch':
        return this.health.watch(action.run, action.policy);
      case 'drain':
        return void this.health.drain(action.run, action.attempt, action.commands);
      case 'hook':
        return this.hooks.setHook(action.run, action.hook);
      case 'purge':
        return void this.purge(action.disk);
      case 'begin-job':
        return void this.work(action.job);
      case 'update-job':
        return driver.exports?.update(action.job);
      case 'abort-job':
        return this.jobs.get(action.job)?.abort();
    }
  }

  private observe(run: string, status: GuestStatus): void {
    this.agent.observe(run, status);
    this.updateChecks(run, status);
    this.onChange();
  }

  private updateChecks(run: string, status: GuestStatus): void {
    this.health.update(run, status);
    this.hooks.update(run, status);
    if (endsRun(status)) return this.polling?.drop(run);
    this.polling?.update(run, { manual: this.agent.specOf(run)?.manual ?? false, running: status.state === 'running' });
  }

  private async purge(disk: string): Promise<void> {
    try {
      await this.parts.driver.purge(disk);
      this.agent.diskJobs.endPurge(disk, true);
      this.onChange();
    } catch (error) {
      this.agent.diskJobs.endPurge(disk, false);
      this.parts.logger.warn({ cause: messageOf(error) }, 'cannot delete a disk');
    }
  }

  private async work(order: JobOrder): Promise<void> {
    const { job } = order;
    const abort = new AbortController();
    this.jobs.set(job, abort);
    const outcome = await this.parts.driver.runJob(order, abort.signal).then(
      (result) => ({ error: null, ...result }),
      (error: unknown) => ({ error: messageOf(error), digests: [] }),
    );
    this.jobs.delete(job);
    this.agent.diskJobs.endJob({ job, ...outcome });
    this.onChange();
  }
}
