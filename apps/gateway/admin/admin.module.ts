import { Module } from '@nestjs/common';
import { AccessModule } from '../access/access.module';
import { AdminController } from './admin.controller';
import { DiagnosisController } from './diagnosis.controller';

@Module({ imports: [AccessModule], controllers: [AdminController, DiagnosisController] })
export class AdminModule {}
