// What storage does by itself: scheduled snapshots, emptying the trash, and deleting snapshots that nothing can use.
import {
  type Change,
  Cluster,
  type Command,
  countsSpace,
  expiryOf,
  type Instance,
  snapshotDueAt,
  staleTagOf,
  sweepsForSpace,
  type Volume,
} from '#libs/domain';
import type { Moment, Proposer } from '../../proposer';

/** The least time between two tries of one thing. It also lets a host show what its last purge has freed. */
const RETRY_MS = 10_000;
const MAX_PLAN = 100;

export class StoragePlanner implements Proposer {
  wakeAt = Infinity;
  /** On the wall clock, by instance. */
  private readonly schedules = new Map<string, number>();
  private readonly staleVolumes = new Set<string>();
  /** On the steady clock, by what was proposed. */
  private readonly notBefore = new Map<string, number>();
  private isDirty = true;

  constructor(private readonly cluster: Cluster) {
    for (const instance of cluster.instances.values()) this.noticeInstance(instance);
    for (const volume of cluster.volumes.values()) this.noticeVolume(volume);
  }

  notice(change: Change): void {
    if (change.kind === 'instance') this.noticeInstance(change.after);
    if (change.kind === 'volume') this.noticeVolume(change.after);
    if (change.kind === 'trash' || change.kind === 'cluster' || (change.kind === 'host' && countsSpace(change.after)))
      this.isDirty = true;
  }

  plan({ steadyMs, wallMs }: Moment): Command[] {
    if (!this.isDirty && steadyMs < this.wakeAt) return [];
    for (const [key, at] of this.notBefore) if (at <= steadyMs) this.notBefore.delete(key);
    const plan: Command[] = [];
    this.isDirty = false;
    this.wakeAt = Infinity;
    for (const [key, dueAt, command] of this.tasks(wallMs)) {
      const at = Math.max(steadyMs + dueAt - wallMs, this.notBefore.get(key) ?? -Infinity);
      const isTaken = at <= steadyMs && plan.length < MAX_PLAN;
      if (isTaken) {
        plan.push(command);
        this.notBefore.set(key, steadyMs + RETRY_MS);
      }
      // The wall clock may be set meanwhile.
      this.wakeAt = Math.min(this.wakeAt, isTaken ? steadyMs + RETRY_MS : at, steadyMs + 60_000);
    }
    return plan;
  }

  private *tasks(wallMs: number): Generator<readonly [key: string, dueAt: number, Command]> {
    const { cluster } = this;
    for (const [instance, dueAt] of this.schedules) yield [instance, dueAt, { type: 'StepSchedule', instance }];
    for (const id of this.staleVolumes) {
      const volume = cluster.volumes.get(id);
      if (volume && staleTagOf(cluster, volume) !== undefined)
        yield [id, 0, { type: 'DeleteStaleSnapshot', volume: id }];
      else this.staleVolumes.delete(id);
    }
    for (const { entry, pool } of sweepsForSpace(cluster))
      yield [`pool/${pool ?? ''}`, 0, { type: 'SweepTrash', entry: entry.id }];
    for (const entry of cluster.trash.values()) {
      const expiry = expiryOf(cluster, entry);
      if (expiry === null) continue;
      yield [`trash/${entry.id}`, expiry, { type: 'SweepTrash', entry: entry.id }];
      // Entries expire in the order in which they came.
      if (expiry > wallMs) return;
    }
  }

  private noticeInstance(instance: Instance): void {
    const { id, spec, job } = instance;
    if (spec.snapshotSchedule === null && this.schedules.size === 0) return;
    const dueAt = snapshotDueAt(instance);
    if (dueAt === (this.schedules.get(id) ?? null)) return;
    if (dueAt === null) this.schedules.delete(id);
    else this.schedules.set(id, dueAt);
    // Its snapshot has been taken, and the oldest can go at once.
    if (job?.kind === 'snapshot') this.notBefore.delete(id);
    this.isDirty = true;
  }

  private noticeVolume(volume: Volume): void {
    if (volume.removed || volume.snapshots.length === 0) return void this.staleVolumes.delete(volume.id);
    // Its instance's event of the same command may be yet to come, so `tasks` has to look again.
    this.staleVolumes.add(volume.id);
    this.isDirty = true;
  }
}
