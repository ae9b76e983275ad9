import { type DynamicModule, Global, Module } from '@nestjs/common';
import { Platform, provide } from '#libs/bus';
import { ClusterReader } from './cluster-reader';
import { Commands } from './commands';
import { HostStreams } from './host-streams';
import { MonitorReports } from './monitor-reports';
import { MonitorReportsController } from './monitor-reports.controller';
import { GATEWAY_OPTIONS, type GatewayOptions } from './options';
import { Timeline } from './timeline';
import { Views } from './views';

const services = [ClusterReader, Commands, HostStreams, MonitorReports, Timeline, Views];

/** What every feature needs: to read the cluster, now or in the past, to show it, and to change it. */
@Global()
@Module({ controllers: [MonitorReportsController], providers: services, exports: services })
export class SharedModule {
  static forRoot(platform: Platform, options: GatewayOptions): DynamicModule {
    const providers = [provide(platform), { provide: GATEWAY_OPTIONS, useValue: options }];
    return { module: SharedModule, providers, exports: [Platform, GATEWAY_OPTIONS] };
  }
}
