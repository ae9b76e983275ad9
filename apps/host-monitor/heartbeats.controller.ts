import { Controller } from '@nestjs/common';
import { Ctx, EventPattern, NatsContext, Payload } from '@nestjs/microservices';
import { SUBJECTS } from '#libs/bus';
import { HEARTBEAT_PREFIX } from '#libs/control';
import { type Echo, MonitorService } from './monitor.service';

/** No queue group: every monitor hears every heartbeat. */
@Controller()
export class HeartbeatsController {
  constructor(private readonly monitor: MonitorService) {}

  @EventPattern(`${HEARTBEAT_PREFIX}>`)
  heartbeat(@Payload() text: string, @Ctx() context: NatsContext): void {
    this.monitor.hear(context.getSubject().slice(HEARTBEAT_PREFIX.length), text);
  }

  @EventPattern(SUBJECTS.echo)
  echo(@Payload() echo: Echo): void {
    this.monitor.echo(echo);
  }
}
