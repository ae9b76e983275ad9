import { Controller } from '@nestjs/common';
import { EventPattern, Payload } from '@nestjs/microservices';
import { SUBJECTS } from '#libs/bus';
import type { Liveness, Proposing } from '#libs/control';
import { MonitorReports } from './monitor-reports';

@Controller()
export class MonitorReportsController {
  constructor(private readonly reports: MonitorReports) {}

  @EventPattern(SUBJECTS.liveness)
  hear(@Payload() liveness: Liveness): void {
    this.reports.record(liveness);
  }

  @EventPattern(SUBJECTS.jobProgress)
  hearProgress(@Payload() { work }: Pick<Liveness, 'work'>): void {
    this.reports.recordServiceWork(work);
  }

  @EventPattern(SUBJECTS.presence)
  notePresence(@Payload() { service }: Readonly<{ service: Proposing }>): void {
    this.reports.notePresence(service);
  }
}
