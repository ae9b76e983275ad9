import { Module } from '@nestjs/common';
import { JobsModule } from '../jobs/jobs.module';
import { PoolsController } from './pools.controller';
import { UnownedDisks } from './unowned-disks';
import { VolumesController } from './volumes.controller';

@Module({ imports: [JobsModule], controllers: [PoolsController, VolumesController], providers: [UnownedDisks] })
export class VolumesModule {}
