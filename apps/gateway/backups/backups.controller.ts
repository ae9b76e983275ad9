import { Controller } from '@nestjs/common';
import { BackupList, BackupListQuery, BackupView, DEFAULT_WAIT_SECONDS, JobView, routes } from '#libs/contract';
import { type Backup, type Cluster, type Command, findBackup, findStore, notFound } from '#libs/domain';
import { isAdmin } from '../access/caller';
import { longPageOf } from '../http/paging';
import { ApiProblem, invalid, orThrow } from '../http/problems';
import { type Exchange, hangUpSignal, In, type Input, Serve } from '../http/serve';
import { JobWaits } from '../jobs/job-waits';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { Timeline } from '../shared/timeline';
import { backupStateOf, backupView } from './views';

const isCalled = (ref: string | undefined, named: Readonly<{ id: string; name: string }> | null): boolean =>
  ref === undefined || named?.id === ref || named?.name.toLowerCase() === ref.toLowerCase();

/** A backup keeps the name that its subject had then, and is found by the present one too. */
function isOf(
  { instances, volumes }: Cluster,
  { kind, subject }: Backup,
  wanted: Backup['kind'],
  ref?: string,
): boolean {
  if (ref === undefined) return true;
  const { name = subject.name } = instances.get(subject.id)?.spec ?? volumes.get(subject.id) ?? {};
  return kind === wanted && (isCalled(ref, subject) || isCalled(ref, { ...subject, name }));
}

@Controller()
export class BackupsController {
  constructor(
    private readonly commands: Commands,
    private readonly jobs: JobWaits,
    private readonly reader: ClusterReader,
    private readonly timeline: Timeline,
  ) {}

  @Serve(routes.createBackup)
  create(@In() input: Input<typeof routes.createBackup>): Promise<BackupView> {
    const { instance, volume, controlPlane, store } = input.body;
    const project = this.reader.project(input.query);
    return this.send(input, { type: 'CreateBackup', project, instance, volume, controlPlane, store });
  }

  @Serve(routes.listBackups)
  list(@In() input: Input<typeof routes.listBackups>): Promise<BackupList> {
    if (input.query.controlPlane && !isAdmin(input))
      throw new ApiProblem('forbidden', "only an admin may list the control plane's backups");
    return this.timeline.asOf(input, ({ cluster }) => this.page(cluster, input.query));
  }

  /** A backup has an `at` of its own, so the moment that was asked for is given as `asOf`. */
  @Serve(routes.getBackup)
  async show(@In() input: Input<typeof routes.getBackup>): Promise<BackupView> {
    const { wait, at, timeout = DEFAULT_WAIT_SECONDS } = input.query;
    const findIn = (cluster: Cluster): Backup => {
      const project = this.reader.projectIn(cluster, input.query);
      const backup = orThrow(findBackup(cluster, { project, backup: input.ref }));
      return orThrow<Backup>(backup.project !== null || isAdmin(input) ? backup : notFound('backup', input.ref));
    };
    if (wait && at !== undefined) throw invalid('wait', 'the past does not change');
    const job = wait && this.reader.cluster.jobs.get(findIn(this.reader.cluster).job ?? '');
    if (job) {
      const isThere = (): boolean => wait.includes(backupStateOf(this.reader.cluster, findIn(this.reader.cluster)));
      // Its instance takes other work only once its host has ended the job too.
      const isOver = (): boolean => !wait.includes('done') && isThere();
      await this.jobs.until(job, ({ cancelling }) => !!cancelling || isOver(), timeout * 1000, hangUpSignal(input));
    }
    const { view, at: asOf }: Readonly<{ view: BackupView; at?: BackupView['asOf'] }> = await this.timeline.asOf(
      input,
      ({ cluster }) => ({ view: backupView(cluster, findIn(cluster)) }),
    );
    return Object.assign(view, { asOf });
  }

  @Serve(routes.deleteBackup)
  delete(@In() input: Input<typeof routes.deleteBackup>): Promise<BackupView> {
    return this.send(input, { type: 'DeleteBackup', project: this.reader.project(input.query), backup: input.ref });
  }

  @Serve(routes.verifyBackup)
  verify(@In() input: Input<typeof routes.verifyBackup>): Promise<JobView> {
    const command = { type: 'VerifyBackup', project: this.reader.project(input.query), backup: input.ref } as const;
    return this.commands.show('job', input, command, ({ entity }, { views }) => views.job(entity));
  }

  private send(exchange: Exchange, command: Command): Promise<BackupView> {
    return this.commands.show('backup', exchange, command, ({ entity }, { cluster }) => backupView(cluster, entity));
  }

  private page(cluster: Cluster, query: BackupListQuery): Promise<BackupList> {
    const { instance, volume, controlPlane = false, plan, state } = query;
    const isListed = this.reader.listed(query, cluster);
    const store = query.store === undefined ? undefined : orThrow(findStore(cluster, query.store, 'store')).name;
    const matches = (backup: Backup): boolean =>
      (backup.project === null ? controlPlane : !controlPlane && isListed({ project: backup.project })) &&
      isOf(cluster, backup, 'instance', instance) &&
      isOf(cluster, backup, 'volume', volume) &&
      isCalled(plan, backup.plan) &&
      (store === undefined || backup.store === store) &&
      (state?.includes(backupStateOf(cluster, backup)) ?? true);
    return longPageOf(cluster.backups.values(), query, (backup) => backupView(cluster, backup), matches);
  }
}
