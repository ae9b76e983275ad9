import { Module } from '@nestjs/common';
import { InstancesModule } from '../instances/instances.module';
import { ViewersEndpoint } from './viewers.endpoint';

@Module({ imports: [InstancesModule], providers: [ViewersEndpoint] })
export class ConsoleModule {}
