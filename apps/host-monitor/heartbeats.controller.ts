import { Controller } from '@nestjs/common';
import { EventPattern, Payload } from '@nestjs/microservices';
import { SUBJECTS } from '#libs/bus';
import { type Heard, HEARTBEATS } from './heartbeat-server';
import { type Echo, MonitorService } from './monitor.service';

/** No queue group: every monitor hears every heartbeat. */
@Controller()
export class HeartbeatsController {
  constructor(private readonly monitor: MonitorService) {}

  @EventPattern(HEARTBEATS)
  heartbeats(@Payload() heard: readonly Heard[]): void {
    this.monitor.hearAll(heard);
  }

  @EventPattern(SUBJECTS.echo)
  echo(@Payload() echo: Echo): void {
    this.monitor.echo(echo);
  }
}
