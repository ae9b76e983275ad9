import { Module } from '@nestjs/common';
import { BlobsModule } from '../blobs/blobs.module';
import { CharmsController } from './charms.controller';
import { HooksController } from './hooks.controller';
import { RelationsController } from './relations.controller';
import { ServicesController } from './services.controller';
import { UnitsController } from './units.controller';

@Module({
  imports: [BlobsModule],
  controllers: [CharmsController, HooksController, RelationsController, ServicesController, UnitsController],
})
export class ServicesModule {}
