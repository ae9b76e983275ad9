import { Module } from '@nestjs/common';
import { BlobsModule } from '../blobs/blobs.module';
import { BackupController } from './backup.controller';
import { Backups } from './backups';

@Module({ imports: [BlobsModule], controllers: [BackupController], providers: [Backups] })
export class BackupModule {}
