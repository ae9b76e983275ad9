import { Module } from '@nestjs/common';
import { InstancesModule } from '../instances/instances.module';
import { ScreenController } from '../screen/screen.controller';
import { ViewersEndpoint } from './viewers.endpoint';

@Module({ imports: [InstancesModule], controllers: [ScreenController], providers: [ViewersEndpoint] })
export class ConsoleModule {}
