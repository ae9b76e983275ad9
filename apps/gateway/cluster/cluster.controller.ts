import { Controller } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { type ClusterView, routes, type SettingsView } from '#libs/contract';
import { confinedProjectOf } from '../access/caller';
import { NatsLogins } from '../access/nats-logins';
import { In, type Input, Serve } from '../http/serve';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { MonitorReports } from '../shared/monitor-reports';
import { clusterView, confinedView } from './cluster.view';

@Controller()
export class ClusterController {
  constructor(
    private readonly commands: Commands,
    private readonly logins: NatsLogins,
    private readonly platform: Platform,
    private readonly reader: ClusterReader,
    private readonly reports: MonitorReports,
  ) {}

  @Serve(routes.getCluster)
  async show(@In() { request: { caller } }: Input<typeof routes.getCluster>): Promise<ClusterView> {
    const writeFault = await this.platform.findRecentFault();
    const { cluster } = this.reader;
    const nowMs = this.platform.bus.clock.now();
    if (caller.role !== 'admin') {
      const project = caller.role === 'accountant' ? undefined : confinedProjectOf(caller)?.name;
      return confinedView(cluster, this.reports, { writeFault, nowMs }, project);
    }
    const { reading } = this.platform.bus.clock;
    const clockLeadMs = reading && reading.wallMs - reading.mark.at;
    return clusterView(cluster, this.reports, { writeFault, revocationFault: this.logins.fault, clockLeadMs, nowMs });
  }

  @Serve(routes.waiveHosts)
  async waive(@In() input: Input<typeof routes.waiveHosts>): Promise<ClusterView> {
    await this.commands.send('cluster', input, { type: 'EndRecovery', waive: true });
    return clusterView(this.reader.cluster, this.reports, { writeFault: undefined });
  }

  @Serve(routes.getSettings)
  settings(@In() _input: Input<typeof routes.getSettings>): SettingsView {
    return this.reader.cluster.settings;
  }

  @Serve(routes.changeSettings)
  async configure(@In() input: Input<typeof routes.changeSettings>): Promise<SettingsView> {
    return (await this.commands.send('cluster', input, { type: 'Configure', settings: input.body })).entity.settings;
  }
}
