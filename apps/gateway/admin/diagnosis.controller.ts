import { Controller } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { type DiagnosisView, type DurabilityView, routes } from '#libs/contract';
import { NatsLogins } from '../access/nats-logins';
import { In, type Input, Serve } from '../http/serve';
import { bestEffort } from '../metrics/best-effort';
import { HostStreams } from '../shared/host-streams';
import { MonitorReports } from '../shared/monitor-reports';
import { findUnreachable } from './reach';

const DURABILITY = `SELECT
  current_setting('fsync')::boolean AS fsync,
  current_setting('full_page_writes')::boolean AS "fullPageWrites",
  current_setting('synchronous_commit') AS "synchronousCommit",
  current_setting('synchronous_standby_names') <> '' AS "awaitsStandby",
  (SELECT count(*) FROM pg_stat_replication) AS standbys`;

@Controller()
export class DiagnosisController {
  private readonly durability = bestEffort(() => this.platform.database.query<DurabilityView>(DURABILITY));

  constructor(
    private readonly platform: Platform,
    private readonly reports: MonitorReports,
    private readonly logins: NatsLogins,
    private readonly streams: HostStreams,
  ) {}

  @Serve(routes.diagnosis)
  async diagnosis(@In() { request }: Input<typeof routes.diagnosis>): Promise<DiagnosisView> {
    const postgres = (await this.durability())?.[0] ?? null;
    const { root, hosts } = this.platform.replica.cluster;
    const { release, recovering, storage } = root;
    const real = [...hosts.values()].filter(
      ({ liveness, profile }) => liveness === 'up' && profile?.drivers.includes('qemu'),
    );
    const names = real.map(({ name }) => name);
    return {
      version: release,
      recovering,
      storage,
      monitorHeard: this.reports.monitorIsHeard,
      storageFault: this.reports.latest.storageFault,
      revocationFault: this.logins.fault ?? null,
      postgres,
      ...(await findUnreachable(this.streams, names, request)),
    };
  }
}
