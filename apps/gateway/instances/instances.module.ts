import { Module } from '@nestjs/common';
import { JobsModule } from '../jobs/jobs.module';
import { BulkController } from './bulk.controller';
import { FilesController } from './files.controller';
import { GuestsController } from './guests.controller';
import { InstanceWaits } from './instance-waits';
import { InstancesController } from './instances.controller';
import { SnapshotsController } from './snapshots.controller';

@Module({
  imports: [JobsModule],
  controllers: [BulkController, FilesController, GuestsController, InstancesController, SnapshotsController],
  providers: [InstanceWaits],
  exports: [InstanceWaits],
})
export class InstancesModule {}
