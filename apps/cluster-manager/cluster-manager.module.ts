import { type DynamicModule, Module } from '@nestjs/common';
import { provide } from '#libs/bus';
import { CommandsController } from './commands.controller';
import type { Committer } from './committer';
import type { ManagerMetrics } from './metrics';

/** It lives for one term as the leader. */
@Module({ controllers: [CommandsController] })
export class ClusterManagerModule {
  static forTerm(committer: Committer, metrics: ManagerMetrics): DynamicModule {
    return { module: ClusterManagerModule, providers: [provide(committer), provide(metrics)] };
  }
}
