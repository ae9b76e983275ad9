import { Module } from '@nestjs/common';
import { AccessModule } from '../access/access.module';
import { ClusterGauges } from './cluster-gauges';
import { MetricsController } from './metrics.controller';

@Module({ imports: [AccessModule], controllers: [MetricsController], providers: [ClusterGauges] })
export class MetricsModule {}
