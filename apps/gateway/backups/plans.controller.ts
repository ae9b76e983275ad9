import { Controller } from '@nestjs/common';
import { BackupPlanList, BackupPlanView, routes } from '#libs/contract';
import { type Command, findPlan } from '#libs/domain';
import { longPageOf } from '../http/paging';
import { orThrow } from '../http/problems';
import { type Exchange, In, type Input, Serve } from '../http/serve';
import { ClusterReader, type RefInput } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { Timeline } from '../shared/timeline';
import { planView } from './views';

@Controller()
export class BackupPlansController {
  constructor(
    private readonly commands: Commands,
    private readonly reader: ClusterReader,
    private readonly timeline: Timeline,
  ) {}

  @Serve(routes.createBackupPlan)
  create(@In() input: Input<typeof routes.createBackupPlan>): Promise<BackupPlanView> {
    return this.send(input, {
      type: 'CreateBackupPlan',
      project: this.reader.project(input.query),
      request: input.body,
    });
  }

  @Serve(routes.listBackupPlans)
  list(@In() input: Input<typeof routes.listBackupPlans>): Promise<BackupPlanList> {
    return this.timeline.asOf(input, ({ cluster }) => {
      const isListed = this.reader.listed(input.query, cluster);
      return longPageOf(cluster.backupPlans.values(), input.query, (plan) => planView(cluster, plan), isListed);
    });
  }

  @Serve(routes.getBackupPlan)
  show(@In() input: Input<typeof routes.getBackupPlan>): Promise<BackupPlanView> {
    return this.timeline.asOf(input, ({ cluster }) => {
      const project = this.reader.projectIn(cluster, input.query);
      return planView(cluster, orThrow(findPlan(cluster, { project, plan: input.ref })));
    });
  }

  @Serve(routes.changeBackupPlan)
  change(@In() input: Input<typeof routes.changeBackupPlan>): Promise<BackupPlanView> {
    return this.send(input, { type: 'ChangeBackupPlan', ...this.refOf(input), changes: input.body });
  }

  @Serve(routes.deleteBackupPlan)
  delete(@In() input: Input<typeof routes.deleteBackupPlan>): Promise<BackupPlanView> {
    return this.send(input, { type: 'DeleteBackupPlan', ...this.refOf(input) });
  }

  @Serve(routes.runBackupPlan)
  run(@In() input: Input<typeof routes.runBackupPlan>): Promise<BackupPlanView> {
    return this.send(input, { type: 'RunBackupPlan', ...this.refOf(input) });
  }

  private refOf({ ref, query }: RefInput): Readonly<{ project: string; plan: string }> {
    return { project: this.reader.project(query), plan: ref };
  }

  private send(exchange: Exchange, command: Command): Promise<BackupPlanView> {
    return this.commands.show('backup-plan', exchange, command, ({ entity }, { cluster }) => planView(cluster, entity));
  }
}
