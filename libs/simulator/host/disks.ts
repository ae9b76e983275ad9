// A host's disks, and its jobs on them. A snapshot has no data here: a revert just blanks the disk.
import type { DiskSpec, JobOrder, RunSpec } from '#libs/control';
import { LOCAL_POOL } from '#libs/domain';
import { DiskData, type Folder } from './disk-data';
import { Guest } from './guest';

export type DiskObservation = Readonly<
  | { kind: 'purged'; file: string }
  /** A guest has been given these to write to. */
  | { kind: 'opened'; guest: Guest; disks: readonly DiskSpec[] }
  /** A guest has gone on with a copy, so this file lacks its later writes. */
  | { kind: 'outdated'; file: string }
  /** A backup's instant has been taken. */
  | { kind: 'exported'; job: string; checkpoint: string }
>;

type File = Readonly<{ id: string; storage: string }>;

type DiskWorld = Readonly<{
  storage: Readonly<{ files: Folder }>;
  tell(observation: DiskObservation): void;
  machineOf(host: string): Readonly<{ isOn: boolean; disks: SimulatedDisks }>;
}>;

export class SimulatedDisks {
  readonly localFiles: Folder = new Map();
  /** The keys of what its latest orders offer. */
  offered: readonly string[] = [];

  constructor(private readonly world: DiskWorld) {}

  dataOf({ id, storage }: File): DiskData | undefined {
    return this.filesIn(storage).get(id);
  }

  add({ id, storage }: File, data = new DiskData()): void {
    this.filesIn(storage).set(id, data);
  }

  filesIn(storage: string): Folder {
    return storage === LOCAL_POOL ? this.localFiles : this.world.storage.files;
  }

  /** Makes the disks that are new, and says what is missing of those that are not. */
  prepare({ disks, resume, incoming }: Pick<RunSpec, 'disks' | 'resume' | 'incoming'>): string | undefined {
    for (const { id, storage, exists, behind, formerly = [] } of disks) {
      const files = this.filesIn(storage);
      const old = formerly.find((each) => files.has(each)) ?? id;
      const data = files.get(old) ?? (exists ? undefined : new DiskData(behind));
      files.delete(old);
      if (data) files.set(id, data);
    }
    for (const { to } of incoming?.files ?? []) this.add(to);
    return this.whatIsMissing([...disks, ...(resume ? [resume] : [])]);
  }

  purge(file: string): void {
    this.world.tell({ kind: 'purged', file });
    this.localFiles.delete(file);
    this.world.storage.files.delete(file);
  }

  /** Gives why it failed, if it did. `guest` is the one here that has the disks open. */
  perform(job: JobOrder, guest: Guest | undefined, mayWork: boolean): string | undefined {
    const { kind, disks, targets = [], files = [], memory, source } = job;
    const isPastItsEnd = kind === 'move' && targets.length > 0 && this.whatIsMissing(targets) === undefined;
    if (isPastItsEnd) return undefined;
    if (!mayWork) return 'qemu-img failed';
    const from = source && this.world.machineOf(source.address);
    if (from && !(from.isOn && from.disks.offered.includes(source.key))) return 'its source does not answer';
    const holder = from?.disks ?? this;
    const fault =
      holder.prepare({ disks }) ??
      holder.whatIsMissing([...files.map((file) => file.from), ...(job.import ? [job.import.staging] : [])]);
    if (fault !== undefined) return fault;
    for (const file of [...files.map(({ to }) => to), ...(memory ? [memory] : [])]) this.add(file);
    for (const [index, disk] of disks.entries()) {
      const target = targets[index];
      if (target) this.add(target, holder.dataOf(disk)?.copy(kind === 'move'));
      if (kind === 'revert') this.add(disk);
    }
    if (guest) this.change(guest, job);
    return undefined;
  }

  private change(guest: Guest, { kind, disks, targets = [] }: JobOrder): void {
    const [disk] = disks;
    const others = guest.run.spec.disks.filter(({ id }) => id !== disk?.id);
    if (!disk || !['attach', 'detach', 'move'].includes(kind)) return;
    const added = { attach: disks, move: targets }[kind as string] ?? [];
    guest.run = { ...guest.run, spec: { ...guest.run.spec, disks: [...others, ...added] } };
    if (kind === 'move') this.world.tell({ kind: 'outdated', file: disk.id });
    this.world.tell({ kind: 'opened', guest, disks: added });
  }

  private whatIsMissing(files: readonly File[]): string | undefined {
    const missing = files.find(({ id, storage }) => !this.filesIn(storage).has(id));
    return missing && `${missing.id} is missing`;
  }
}
