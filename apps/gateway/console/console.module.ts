import { Module } from '@nestjs/common';
import { InstancesModule } from '../instances/instances.module';
import { ConsoleEndpoint } from './console.endpoint';

@Module({ imports: [InstancesModule], providers: [ConsoleEndpoint] })
export class ConsoleModule {}
