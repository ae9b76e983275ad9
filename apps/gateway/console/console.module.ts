import { Module } from '@nestjs/common';
import { InstancesModule } from '../instances/instances.module';
import { PictureMemory } from '../screen/picture-memory';
import { ScreenController } from '../screen/screen.controller';
import { ViewersEndpoint } from './viewers.endpoint';

@Module({ imports: [InstancesModule], controllers: [ScreenController], providers: [PictureMemory, ViewersEndpoint] })
export class ConsoleModule {}
