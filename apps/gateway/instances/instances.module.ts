import { Module } from '@nestjs/common';
import { BulkController } from './bulk.controller';
import { DiskJobs } from './disk-jobs';
import { GuestsController } from './guests.controller';
import { InstanceWaits } from './instance-waits';
import { InstancesController } from './instances.controller';
import { SnapshotsController } from './snapshots.controller';

@Module({
  imports: [JobsModule],
  controllers: [BulkController, GuestsController, InstancesController, SnapshotsController],
  providers: [InstanceWaits],
  exports: [InstanceWaits],
})
export class InstancesModule {}
