import { type DynamicModule, Module } from '@nestjs/common';
import type { Platform } from '#libs/bus';
import { AccessModule } from './access/access.module';
import { AdminModule } from './admin/admin.module';
import { BackupsModule } from './backups/backups.module';
import { ClusterModule } from './cluster/cluster.module';
import { ConsoleModule } from './console/console.module';
import { DashboardModule } from './dashboard/dashboard.module';
import { EventsModule } from './events/events.module';
import { ExportsModule } from './exports/exports.module';
import { FailoverModule } from './failover/failover.module';
import { GroupsModule } from './groups/groups.module';
import { HistoryModule } from './history/history.module';
import { HostsModule } from './hosts/hosts.module';
import { HttpModule } from './http/http.module';
import { ImagesModule } from './images/images.module';
import { ImportsModule } from './imports/imports.module';
import { InstancesModule } from './instances/instances.module';
import { JobsModule } from './jobs/jobs.module';
import { MetricsModule } from './metrics/metrics.module';
import { NetworksModule } from './networks/networks.module';
import { ServicesModule } from './services/services.module';
import type { GatewayOptions } from './shared/options';
import { SharedModule } from './shared/shared.module';
import { TrashModule } from './trash/trash.module';
import { UsageModule } from './usage/usage.module';
import { VolumesModule } from './volumes/volumes.module';

@Module({
  imports: [
    AccessModule,
    AdminModule,
    BackupsModule,
    ClusterModule,
    ConsoleModule,
    DashboardModule,
    EventsModule,
    ExportsModule,
    ImportsModule,
    FailoverModule,
    GroupsModule,
    HistoryModule,
    HostsModule,
    HttpModule,
    ImagesModule,
    InstancesModule,
    JobsModule,
    MetricsModule,
    NetworksModule,
    ServicesModule,
    TrashModule,
    UsageModule,
    VolumesModule,
  ],
})
export class GatewayModule {
  static forRoot(platform: Platform, options: GatewayOptions): DynamicModule {
    return { module: GatewayModule, imports: [SharedModule.forRoot(platform, options)] };
  }
}
