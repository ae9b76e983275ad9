import { Module } from '@nestjs/common';
import { AccessModule } from '../access/access.module';
import { ClusterController } from './cluster.controller';
import { HealthController } from './health.controller';

@Module({ imports: [AccessModule], controllers: [ClusterController, HealthController] })
export class ClusterModule {}
