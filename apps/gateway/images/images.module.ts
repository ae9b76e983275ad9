import { Module } from '@nestjs/common';
import { BlobsModule } from '../blobs/blobs.module';
import { JobsModule } from '../jobs/jobs.module';
import { Captures } from './captures';
import { ImageMaker } from './image-maker';
import { ImagesController } from './images.controller';

@Module({
  imports: [BlobsModule, JobsModule],
  controllers: [ImagesController],
  providers: [Captures, ImageMaker],
  exports: [Captures],
})
export class ImagesModule {}
