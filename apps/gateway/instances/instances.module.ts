import { Module } from '@nestjs/common';
import { BulkController } from './bulk.controller';
import { DiskJobs } from './disk-jobs';
import { GuestsController } from './guests.controller';
import { InstanceWaits } from './instance-waits';
import { InstancesController } from './instances.controller';
import { SnapshotsController } from './snapshots.controller';

@Module({
  controllers: [BulkController, GuestsController, InstancesController, SnapshotsController],
  providers: [DiskJobs, InstanceWaits],
  exports: [DiskJobs, InstanceWaits],
})
export class InstancesModule {}
