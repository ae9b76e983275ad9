import type { Command } from '../../commands/commands';
import { originOf, requestOf } from '../instances/import';
import { StorageWorld } from '../disks/storage.testing';
import { volumesOfJob } from '../jobs/end';
import { diskNameOf } from './checkpoints';
import type { BackupContents } from './restore-target';

export const HOUR_MS = 3600_000;

/** A world with the store `local`, in which the test plays the backup-worker `w1`. */
export class BackupWorld extends StorageWorld {
  /** What the store would say of each backup. */
  private readonly contents = new Map<string, BackupContents>();

  constructor() {
    super();
    this.must({ type: 'ProvideStore', url: '/backups', newKey: 'secret' });
    this.must({ type: 'NoteStore', store: 'local', repository: 'r-local' });
  }

  addStore(name: string) {
    this.must({ type: 'CreateStore', request: { name, url: `/${name}` }, newKey: 'secret' });
    const { id } = this.job;
    this.claim(id);
    this.must({ type: 'NoteStore', store: name, repository: `r-${name}` });
    this.work(id, 'EndWork', { error: null });
  }

  get backups() {
    return [...this.cluster.backups.values()];
  }

  /** The oldest of that kind that has yet to end. */
  jobOf(kind: string) {
    return this.cluster.jobs.running.find((job) => job.kind === kind)!;
  }

  claim(job: string, worker = 'w1', from?: string) {
    return this.send({ type: 'ClaimJob', job, worker, from });
  }

  work(job: string, type: Command['type'], fields: object = {}) {
    return this.send({ type, job, worker: 'w1', ...fields } as Command);
  }

  hostEnds(id: string, error: string | null = null) {
    const host = this.cluster.jobs.get(id)!.host!;
    const jobs = [{ job: id, error, digests: [] }];
    return this.must({ type: 'ReportHost', host, profile: this.host(host).profile!, runs: [], jobs, purged: [] });
  }

  /** What the worker would log of a job that it has claimed. */
  storedBy(id: string) {
    const job = this.cluster.jobs.get(id)!;
    const volumes = volumesOfJob(this.cluster, job);
    const instance = job.subject.kind === 'instance' ? this.cluster.instances.get(job.subject.id!) : undefined;
    const disks = volumes.map((volume) => ({ ...volume, name: diskNameOf(volume), sizeMiB: volume.sizeMiB! }));
    this.contents.set(job.work.backups![0]!, {
      request: instance ? JSON.parse(JSON.stringify(requestOf(instance))) : null,
      origin: instance ? originOf(instance) : null,
      defaultCpu: null,
      disks: disks.map(({ name, sizeMiB, pool, keep }) => ({ name, sizeMiB, pool, keep })),
      hasTpmState: volumes[0]?.hasTpmState,
    });
    const stored = {
      ...{ snapshot: `s${id}`, original: `s${id}`, at: this.now, consistency: 'quiesced', whyNotQuiesced: null },
      disks: disks.map(({ name, sizeMiB, id: volume }) => ({ name, sizeMiB, volume })),
      ...{ sizeBytes: 1, readBytes: 1, storedBytes: 1, checkpoint: `c${id}` },
    };
    return { backup: job.work.backups![0]!, stored };
  }

  /** Takes the oldest backup that waits to its end, and gives it. */
  carryOut(id = this.jobOf('backup').id) {
    this.now += 1;
    this.claim(id);
    const result = this.storedBy(id);
    this.work(id, 'RecordBackup', result);
    this.hostEnds(id);
    return this.cluster.backups.get(result.backup)!;
  }

  backUp(instance: string, store?: string) {
    this.ask('CreateBackup', { instance, store });
    return this.carryOut(this.job.id);
  }

  contentsOf(backup: string) {
    return this.contents.get(backup)!;
  }

  restore(backup: string, wishes: object = {}) {
    return this.ask('RestoreBackup', { backup, contents: this.contentsOf(backup), ...wishes });
  }

  finishRestore() {
    const { id } = this.jobOf('restore');
    this.claim(id);
    this.work(id, 'EndWork', { error: null });
    return this.hostEnds(id);
  }

  prune() {
    const { id } = this.jobOf('prune');
    this.claim(id);
    this.work(id, 'RecordForgotten');
    this.work(id, 'EndWork', { error: null });
  }
}
