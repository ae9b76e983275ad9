// Carries out the pure agent's actions through a driver, and tells it what comes of them.
import {
  Agent,
  type AgentAction,
  type ShortOrders,
  type GuestStatus,
  type HostDescription,
  type JobOrder,
  type Orders,
  type OutgoingHeartbeat,
  type Seen,
} from '#libs/control';
import { endsRun } from '#libs/domain';
import { type Logger, messageOf } from '#libs/runtime';
import { Attendant } from '../health/health-checker';
import type { Driver, StatusListener, Survey } from '../drivers/driver';
import { Hooks, type RunHook } from '../hooks';
import { Polling } from '../health/polling';

/** Free space and bridges change without telling anybody. */
const SURVEY_MS = 2000;

/** Free space moves all the time, and any change makes a heartbeat go whole. */
const steadied = (toldMiB: number | undefined, nowMiB: number | undefined): number | undefined =>
  toldMiB !== undefined && nowMiB !== undefined && Math.abs(toldMiB - nowMiB) < toldMiB / 100 ? toldMiB : nowMiB;

export type GuestsParts = Readonly<{ driver: Driver; runHook: RunHook; logger: Logger }>;

export class Guests {
  /** Called whenever the agent may have news. */
  onChange: () => void = () => undefined;
  private readonly jobs = new Map<string, AbortController>();
  private readonly polling: Polling | undefined;
  private readonly attendant: Attendant;
  private readonly hooks: Hooks;
  private surveying: NodeJS.Timeout | undefined;
  private closed = false;

  private constructor(
    readonly agent: Agent,
    private readonly driver: Driver,
    private survey: Survey,
    runHook: RunHook,
    private readonly logger: Logger,
  ) {
    this.hooks = new Hooks(runHook, (run, outcome) => this.tell(() => agent.hookEnded(run, outcome)));
    this.attendant = new Attendant(driver, {
      checked: (run, care, fault) => this.tell(() => agent.checked(run, care, fault, performance.now())),
      drained: (run, outcome) => this.tell(() => agent.drained(run, outcome)),
    });
    // A simulated host never changes, and has nobody to ask.
    if (driver.accelerator === 'simulated') return;
    this.polling = new Polling(driver, (run, report) => this.tell(() => agent.polled(run, report)), logger);
    this.surveySoon();
  }

  /** Finds every guest before the opening heartbeat, which would otherwise report them lost. */
  static async open(
    { driver, runHook, logger }: GuestsParts,
    description: HostDescription,
    seen: Seen | null,
  ): Promise<Guests> {
    const early: Parameters<StatusListener>[] = [];
    let listener: StatusListener = (...status) => void early.push(status);
    const found = await driver.open((run, status) => listener(run, status));
    const guests = new Guests(new Agent(description, seen, found), driver, await driver.survey(), runHook, logger);
    await driver.guard?.open({
      faultChanged: () => guests.announce(),
      leaseLost: () => guests.agent.lease.forfeit(),
    });
    guests.announce();
    listener = (run, status) => guests.observe(run, status);
    for (const { run, status } of found) guests.poll(run, status);
    for (const [run, status] of early) listener(run, status);
    return guests;
  }

  async close(): Promise<void> {
    this.closed = true;
    clearTimeout(this.surveying);
    this.polling?.stop();
    this.attendant.stop();
    this.hooks.stop();
    for (const job of this.jobs.values()) job.abort();
    await this.driver.close();
    await this.driver.guard?.close();
  }

  heartbeat(heartbeatMs: number): OutgoingHeartbeat {
    const now = this.now();
    this.driver.guard?.beat(now, heartbeatMs);
    const progress = this.driver.progress?.();
    if (progress) this.agent.describe({ progress: progress.length > 0 ? progress : undefined });
    return this.agent.heartbeat(now, this.driver.guard?.minEpoch);
  }

  /** It does not wait for the orders to be stored, so a slow disk cannot let the lease lapse. */
  renewLease(orders: Orders | ShortOrders): void {
    const renewal = this.agent.lease.renew(orders, this.now());
    if (renewal) this.driver.guard?.renew(renewal);
  }

  obey(orders: Orders): void {
    for (const action of this.agent.obey(orders, this.now())) this.perform(action);
  }

  private tell(news: () => void): void {
    news();
    this.onChange();
  }

  private now(): number {
    return this.driver.guard?.now() ?? performance.now();
  }

  private announce(): void {
    this.describe(this.survey);
    this.agent.hasNews = true;
    this.onChange();
  }

  private describe(survey: Survey): void {
    const { features, bridges, storageFault } = survey;
    const diskFreeMiB = steadied(this.survey.diskFreeMiB, survey.diskFreeMiB);
    const sharedFreeMiB = steadied(this.survey.sharedFreeMiB, survey.sharedFreeMiB);
    this.survey = { ...survey, diskFreeMiB, sharedFreeMiB };
    const fault = this.driver.guard?.fault;
    this.agent.describe({
      features: fault === null ? [...features, 'fencing'] : [...features],
      fencingFault: fault ?? undefined,
      storageFault,
      bridges: [...bridges],
      diskFreeMiB,
      sharedFreeMiB,
    });
  }

  private perform(action: AgentAction): void {
    switch (action.do) {
      case 'start':
        return this.driver.start(action.run);
      case 'steer':
        return this.driver.steer(action.run, action.desired);
      case 'keep':
        return this.driver.keep?.(action.run, action.preferences);
      case 'forget':
        return void this.driver.forget(action.run).catch((error: unknown) => this.warn('cannot forget a run', error));
      case 'watch':
        return this.attendant.watch(action.run, action.care);
      case 'drain':
        return void this.attendant.drain(action.run, action.attempt, action.commands);
      case 'hook':
        return this.hooks.attend(action.run, action.hook);
      case 'purge':
        return void this.purge(action.disk);
      case 'begin-job':
        return void this.work(action.job);
      case 'abort-job':
        return this.jobs.get(action.job)?.abort();
    }
  }

  private observe(run: string, status: GuestStatus): void {
    this.agent.observe(run, status);
    this.poll(run, status);
    this.onChange();
  }

  private poll(run: string, status: GuestStatus): void {
    this.attendant.update(run, status);
    this.hooks.update(run, status);
    if (endsRun(status)) this.polling?.drop(run);
    else
      this.polling?.update(run, {
        manual: this.agent.specOf(run)?.manual ?? false,
        running: status.state === 'running',
      });
  }

  private async purge(disk: string): Promise<void> {
    try {
      await this.driver.purge(disk);
      this.agent.diskJobs.endPurge(disk, true);
      this.onChange();
    } catch (error) {
      this.agent.diskJobs.endPurge(disk, false);
      this.warn('cannot delete a disk', error);
    }
  }

  private async work(order: JobOrder): Promise<void> {
    const { job } = order;
    const abort = new AbortController();
    this.jobs.set(job, abort);
    const outcome = await this.driver.runJob(order, abort.signal).then(
      (result) => ({ error: null, ...result }),
      (error: unknown) => ({ error: messageOf(error), digests: [] }),
    );
    this.jobs.delete(job);
    this.agent.diskJobs.endJob({ job, ...outcome });
    this.onChange();
  }

  /** Each is timed from the end of the last, so that they cannot pile up on storage that hangs. */
  private surveySoon(): void {
    if (this.closed) return;
    const survey = (): Promise<void> =>
      this.driver.survey().then(
        (found) => this.describe(found),
        (error: unknown) => this.warn('cannot survey this host', error),
      );
    this.surveying = setTimeout(() => void survey().then(() => this.surveySoon()), SURVEY_MS);
  }

  private warn(what: string, error: unknown): void {
    this.logger.warn({ cause: messageOf(error) }, what);
  }
}
