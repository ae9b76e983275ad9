// An agent's `backup` and `restore` jobs, and its side of a backup-worker's calls. An export does not outlive its agent.
import type { JobOrder } from '#libs/control';
import type { BackupHost, Exported } from '../world/listener';
import type { Blocks } from './disk-data';
import type { Guest } from './guest';
import type { Machine } from './machine';

type ExportJob = { order: JobOrder; guest: Guest | undefined; isReady: boolean; attempt?: string };

const tagOf = (checkpoint: string, disk: string): string => `${checkpoint}.${disk}`;

export class SimulatedExports implements BackupHost {
  private readonly jobs = new Map<string, ExportJob>();

  constructor(
    private readonly machine: Machine,
    /** After the time that real work takes, if the agent still lives. */
    private readonly later: (work: () => void) => void,
    private readonly onEnd: (job: string, error: string | null) => void,
  ) {}

  begin(order: JobOrder, guest: Guest | undefined): void {
    const job: ExportJob = { order, guest, isReady: false };
    this.jobs.set(order.job, job);
    this.later(() => {
      const fault = this.prepare(job);
      if (fault !== undefined) return this.end(order.job, fault);
      job.isReady = true;
      this.update(job.order);
    });
  }

  update(order: JobOrder): void {
    const job = this.jobs.get(order.job);
    if (job) job.order = order;
    if (job?.isReady && order.finished) this.end(order.job, null);
  }

  abort(id: string): void {
    this.end(id, 'it was cancelled');
  }

  /** A guest's export ends with it. */
  notice(guest: Guest): void {
    for (const [id, job] of this.jobs) if (job.guest === guest && !guest.isLive) this.end(id, 'the guest stopped');
  }

  open(id: string, attempt: string, since: Readonly<Record<string, string>>): Exported | null {
    const job = this.jobs.get(id);
    if (!job?.isReady) return null;
    job.attempt = attempt;
    if (job.order.kind === 'restore') return { checkpoint: attempt, disks: {} };
    const { disks, world } = this.machine;
    const checkpoint = world.random.id();
    const exported = job.order.disks.flatMap((spec) => {
      const data = disks.dataOf(spec);
      const changed = data?.checkpoints.get(tagOf(since[spec.name] ?? '', spec.name));
      data?.checkpoints.set(tagOf(checkpoint, spec.name), new Set());
      return data ? [[spec.name, { blocks: data.read(), changed: changed ? [...changed] : null }] as const] : [];
    });
    world.tell({ kind: 'exported', job: id, checkpoint });
    return { checkpoint, disks: Object.fromEntries(exported) };
  }

  isOpen(id: string, attempt: string): boolean {
    return this.jobs.get(id)?.attempt === attempt;
  }

  write(id: string, attempt: string, disk: string, blocks: Blocks): boolean {
    const spec = this.jobs.get(id)?.order.disks.find(({ name }) => name === disk);
    const data = spec && this.isOpen(id, attempt) ? this.machine.disks.dataOf(spec) : undefined;
    if (data) data.blocks = [...blocks];
    return data !== undefined;
  }

  feed(run: string, disk: string, blocks: Blocks): boolean {
    const guest = this.machine.guests.get(run);
    const spec = guest?.isInUse && guest.run.spec.disks.find(({ id, behind }) => id === disk && behind);
    const data = spec ? this.machine.disks.dataOf(spec) : undefined;
    if (!guest || !data?.isPartial) return false;
    data.fillNext(blocks);
    this.machine.onChange(guest);
    return true;
  }

  private prepare({ order, guest }: ExportJob): string | undefined {
    const { disks } = this.machine;
    if (!this.jobs.has(order.job) || order.cancel) return 'it was cancelled';
    if (guest && order.kind === 'restore') return 'a guest has the disks';
    if (order.finished) return disks.prepare({ disks: order.disks.map((disk) => ({ ...disk, exists: true })) });
    if (this.machine.isFaulty()) return 'qemu-storage-daemon failed';
    this.dropUnlisted(order);
    return disks.prepare(order);
  }

  private end(id: string, error: string | null): void {
    const job = this.jobs.get(id);
    if (!job) return;
    this.jobs.delete(id);
    this.dropUnlisted(job.order);
    this.later(() => this.onEnd(id, error));
  }

  private dropUnlisted({ disks, checkpoints = {} }: JobOrder): void {
    for (const spec of disks) {
      const listed = checkpoints[spec.name]?.map((checkpoint) => tagOf(checkpoint, spec.name)) ?? [];
      const held = this.machine.disks.dataOf(spec)?.checkpoints;
      for (const tag of held?.keys() ?? []) if (!listed.includes(tag)) held?.delete(tag);
    }
  }
}
