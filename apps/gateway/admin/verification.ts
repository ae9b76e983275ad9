// One run of `verify`. The log goes on growing meanwhile, so the replay is taken to where each follower stands in turn.
import { inspectStream, type Platform } from '#libs/bus';
import type { Follower, VerificationView } from '#libs/contract';
import { type AuditCheck, disagreements, type Finding } from '#libs/domain';
import { EventReader, type Observer, ProjectionAudit, Replay, UnknownEvent, UsageAudit } from '#libs/event-log';
import { forEachYielding, pause } from '#libs/runtime';
import { FOLLOWER_CONTROLS, asNatsProblem } from './followers';

const MAX_FINDINGS_PER_CHECK = 20;

/** A follower that does not move for this long is stuck. One that moves is waited for. */
const STALL_MS = 20_000;
const POLL_MS = 100;

export class Verification {
  private readonly findings: Finding[] = [];
  private readonly counts = new Map<AuditCheck, number>();
  private readonly usage = new UsageAudit();
  private replay: Replay | undefined;

  constructor(
    private readonly platform: Platform,
    private readonly stopped: AbortSignal,
  ) {}

  get position(): number {
    return this.replay?.position ?? 0;
  }

  async run(): Promise<VerificationView> {
    const replay = (this.replay = await Replay.open(this.platform.database.primary, this.report, this.stopped));
    try {
      await this.compareAll(replay);
    } catch (error) {
      if (!(error instanceof UnknownEvent)) throw error;
      this.report({ check: 'folds', position: null, detail: error.message });
    } finally {
      replay.close();
    }
    const total = [...this.counts.values()].reduce((sum, count) => sum + count, 0);
    return {
      ok: total === 0,
      position: replay.position,
      findings: this.findings,
      omitted: total - this.findings.length,
    };
  }

  private readonly report = (finding: Finding): void => {
    const count = (this.counts.get(finding.check) ?? 0) + 1;
    this.counts.set(finding.check, count);
    if (count <= MAX_FINDINGS_PER_CHECK) this.findings.push(finding);
  };

  private readonly observe: Observer = (events) => {
    for (const event of events) this.usage.take(event);
  };

  private fault(check: AuditCheck, detail: string): void {
    this.report({ check, position: null, detail });
  }

  private async compareAll(replay: Replay): Promise<void> {
    const { database, replica } = this.platform;
    await replica.catchUp();
    const { position } = replica.cluster;
    if (await this.reaches('projections', position))
      await new ProjectionAudit(database, replay, this.report).run(this.observe);
    await replay.advance(position, this.observe);
    await this.compareReplica(replay);
    await replay.checkClaims();
    if (await this.reaches('usage', replay.position)) {
      for (const detail of await this.usage.faults(database)) this.fault('usage', detail);
    }
    // A stream that ends wrongly has come nowhere, which says less than what is wrong with it.
    if (await this.streamEndsRightly()) await this.reaches('stream', replay.position);
  }

  /** Reports a follower that stands still short of the position. */
  private async reaches(follower: Follower, position: number): Promise<boolean> {
    let progress = { position: -1, at: 0 };
    for (;;) {
      this.stopped.throwIfAborted();
      const reached = await FOLLOWER_CONTROLS[follower].position(this.platform);
      if (reached >= position) return true;
      if (reached > progress.position) progress = { position: reached, at: performance.now() };
      if (performance.now() - progress.at > STALL_MS) {
        this.fault(follower, `stuck at event ${reached} of ${position}, and so not compared`);
        return false;
      }
      await pause(POLL_MS, this.stopped);
    }
  }

  private async compareReplica(replay: Replay): Promise<void> {
    const { replica } = this.platform;
    await replica.catchUp();
    const copy = replica.cluster.copy();
    await replay.advance(copy.position, this.observe);
    await forEachYielding(disagreements(replay.cluster, copy), (fault) => {
      if (fault !== null) this.fault('replica', `this gateway's memory ${fault}`);
    });
  }

  /** One of another generation is about to be mended by the relay. */
  private async streamEndsRightly(): Promise<boolean> {
    const contents = await inspectStream(this.platform).catch(asNatsProblem);
    if (contents?.last?.generation !== this.platform.replica.cluster.root.generation) return true;
    const { position, type, subject, time } = contents.last;
    const [event] = await new EventReader(this.platform.database).read({ after: position - 1, upTo: position });
    const isRight =
      !!event && `drover.${event.type}` === type && event.stream === subject && event.at === Date.parse(time);
    if (!isRight) this.report({ check: 'stream', position, detail: 'its last event is not the one in the log' });
    return isRight;
  }
}
