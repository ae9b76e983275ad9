import type { JobReport } from '#libs/domain';
import { idOfPurge, type JobOrder, type Orders } from '../protocol';

export type DiskJobAction = Readonly<
  | { do: 'begin-job'; job: JobOrder }
  | { do: 'update-job'; job: JobOrder }
  | { do: 'abort-job'; job: string }
  | { do: 'purge'; disk: string }
>;

type Work = { readonly disks: readonly string[]; terms: string; aborted: boolean; report?: JobReport };

const OVERDUE = 'it stopped making progress, and was cancelled';

const idsOf = ({ disks, targets = [], files = [], memory, import: imported }: JobOrder): string[] =>
  [...disks, ...targets, ...files.flatMap(({ from, to }) => [from, to]), memory, imported?.staging].flatMap(
    (each) => each?.id ?? [],
  );

/** All of an order that changes while its job is under way, but for `cancel`. */
const termsOf = ({ finished = false, checkpoints = {} }: JobOrder): string => JSON.stringify([finished, checkpoints]);

/** A host's work on disks. Each piece is begun once, and its end is reported until it leaves the orders. */
export class DiskJobs {
  private readonly jobs = new Map<string, Work>();
  private readonly purges = new Map<string, 'begun' | 'done'>();

  constructor(private readonly onNews: () => void) {}

  get endedJobs(): JobReport[] {
    return [...this.jobs.values()].flatMap(({ report }) => report ?? []);
  }

  get purged(): string[] {
    return [...this.purges].flatMap(([disk, progress]) => (progress === 'done' ? disk : []));
  }

  obey({ jobs = [], purge = [] }: Orders): DiskJobAction[] {
    const actions = jobs.flatMap((job) => this.follow(job));
    for (const [id, work] of this.jobs) {
      if (jobs.some(({ job }) => job === id)) continue;
      if (work.report) this.jobs.delete(id);
      actions.push(...abort(id, work));
    }
    // A job that has yet to end could make a disk again just after its purge.
    const inUse = [...this.jobs.values()].flatMap(({ disks, report }) => (report ? [] : disks));
    return [...actions, ...this.beginPurges(purge.filter((disk) => !inUse.includes(idOfPurge(disk))))];
  }

  endJob(report: JobReport): void {
    const work = this.jobs.get(report.job);
    if (work) work.report = work.aborted && report.error !== null ? { ...report, error: OVERDUE } : report;
    this.onNews();
  }

  /** A purge that failed is begun again with the next orders. */
  endPurge(disk: string, succeeded: boolean): void {
    if (succeeded && this.purges.has(disk)) this.purges.set(disk, 'done');
    else this.purges.delete(disk);
    if (succeeded) this.onNews();
  }

  private follow(order: JobOrder): DiskJobAction[] {
    const { job, cancel } = order;
    const work = this.jobs.get(job);
    const isNextStep = work?.report?.found !== undefined && order.disks.length > 0;
    if (work && !isNextStep) return [...update(order, work), ...(cancel ? abort(job, work) : [])];
    // Even one that is already cancelled goes to the driver, which undoes what an earlier agent left half done.
    this.jobs.set(job, { disks: idsOf(order), terms: termsOf(order), aborted: cancel });
    return [{ do: 'begin-job', job: order }];
  }

  private beginPurges(disks: readonly string[]): DiskJobAction[] {
    const wanted = new Set(disks);
    for (const disk of this.purges.keys()) if (!wanted.has(disk)) this.purges.delete(disk);
    const fresh = disks.filter((disk) => !this.purges.has(disk));
    for (const disk of fresh) this.purges.set(disk, 'begun');
    return fresh.map((disk) => ({ do: 'purge', disk }));
  }
}

function update(order: JobOrder, work: Work): DiskJobAction[] {
  const terms = termsOf(order);
  if (terms === work.terms || work.report) return [];
  work.terms = terms;
  return [{ do: 'update-job', job: order }];
}

function abort(job: string, work: Work): DiskJobAction[] {
  if (work.aborted || work.report) return [];
  work.aborted = true;
  return [{ do: 'abort-job', job }];
}
