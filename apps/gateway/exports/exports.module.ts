import { Module } from '@nestjs/common';
import { BlobsModule } from '../blobs/blobs.module';
import { ImagesModule } from '../images/images.module';
import { JobsModule } from '../jobs/jobs.module';
import { ExportsController } from './exports.controller';

@Module({ imports: [BlobsModule, ImagesModule, JobsModule], controllers: [ExportsController] })
export class ExportsModule {}
