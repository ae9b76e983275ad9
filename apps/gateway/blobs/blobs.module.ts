import { Module } from '@nestjs/common';
import { Blobs } from './blobs';

@Module({ providers: [Blobs], exports: [Blobs] })
export class BlobsModule {}
