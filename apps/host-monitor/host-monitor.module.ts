import { type DynamicModule, Module } from '@nestjs/common';
import { type Platform, provide } from '#libs/bus';
import { ACTOR, Fencer, type FencingOptions } from './fencer';
import { HeartbeatsController } from './heartbeats.controller';
import { MonitorService } from './monitor.service';

@Module({ controllers: [HeartbeatsController], providers: [MonitorService] })
export class HostMonitorModule {
  static forRoot(platform: Platform, fencing: FencingOptions): DynamicModule {
    const fencer = new Fencer(platform, fencing, platform.logger.child({ service: ACTOR }));
    return { module: HostMonitorModule, providers: [provide(platform), provide(fencer)] };
  }
}
