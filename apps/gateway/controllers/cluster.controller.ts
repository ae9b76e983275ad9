import { Controller } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { type ClusterView, routes, type SettingsView, type TenantList, type TenantView } from '#libs/contract';
import { theOne } from '#libs/domain';
import { Changes } from '../changes';
import { orThrow } from '../http/problems';
import { In, type Input, Serve } from '../http/serve';
import { pageOf } from '../paging';
import { Reads } from '../reads';
import { tenantView } from '../views/plain';
import { Views } from '../views/views';

@Controller()
export class ClusterController {
  constructor(
    private readonly changes: Changes,
    private readonly platform: Platform,
    private readonly reads: Reads,
    private readonly views: Views,
  ) {}

  @Serve(routes.getCluster)
  async show(@In() _input: Input<typeof routes.getCluster>): Promise<ClusterView> {
    return this.views.cluster(await this.platform.findFault());
  }

  @Serve(routes.waiveHosts)
  async waive(@In() input: Input<typeof routes.waiveHosts>): Promise<ClusterView> {
    await this.changes.send('cluster', input, { type: 'EndRecovery', waive: true });
    return this.views.cluster(undefined);
  }

  @Serve(routes.getSettings)
  settings(@In() _input: Input<typeof routes.getSettings>): SettingsView {
    return this.reads.cluster.settings;
  }

  @Serve(routes.changeSettings)
  async configure(@In() input: Input<typeof routes.changeSettings>): Promise<SettingsView> {
    return (await this.changes.send('cluster', input, { type: 'Configure', settings: input.body })).entity.settings;
  }

  @Serve(routes.listProjects)
  projects(@In() { query }: Input<typeof routes.listProjects>): TenantList {
    return pageOf(this.reads.cluster.projects.values(), query, tenantView);
  }

  @Serve(routes.getProject)
  project(@In() { ref }: Input<typeof routes.getProject>): TenantView {
    return tenantView(orThrow(theOne(this.reads.cluster.projects.matching(ref), 'project', ref)));
  }

  @Serve(routes.changeProject)
  async changeProject(@In() input: Input<typeof routes.changeProject>): Promise<TenantView> {
    const command = { type: 'ChangeProject', project: input.ref, constraints: input.body.constraints } as const;
    return tenantView((await this.changes.send('project', input, command)).entity);
  }

  @Serve(routes.listUsers)
  users(@In() { query }: Input<typeof routes.listUsers>): TenantList {
    return pageOf(this.reads.cluster.users.values(), query, tenantView);
  }

  @Serve(routes.getUser)
  user(@In() { ref }: Input<typeof routes.getUser>): TenantView {
    return tenantView(orThrow(theOne(this.reads.cluster.users.matching(ref), 'user', ref)));
  }
}
