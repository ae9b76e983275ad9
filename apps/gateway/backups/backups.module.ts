import { Module } from '@nestjs/common';
import { BlobsModule } from '../blobs/blobs.module';
import { JobsModule } from '../jobs/jobs.module';
import { BackupsController } from './backups.controller';
import { ControlPlaneBackups } from './control-plane';
import { ControlPlaneOffers } from './control-plane-offers';
import { ControlPlaneController } from './control-plane.controller';
import { BackupPlansController } from './plans.controller';
import { RestoresController } from './restores.controller';
import { StoresController } from './stores.controller';

@Module({
  imports: [BlobsModule, JobsModule],
  controllers: [BackupPlansController, BackupsController, ControlPlaneController, RestoresController, StoresController],
  providers: [ControlPlaneBackups, ControlPlaneOffers],
})
export class BackupsModule {}
