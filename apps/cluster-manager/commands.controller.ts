import { Controller } from '@nestjs/common';
import { MessagePattern, Payload } from '@nestjs/microservices';
import { SUBJECTS } from '#libs/bus';
import type { Delivery, DeliveryAnswer } from '#libs/control';
import { machineTime } from '#libs/runtime';
import { Committer, LATE } from './committer';
import { ManagerMetrics } from './metrics';

@Controller()
export class CommandsController {
  constructor(
    private readonly committer: Committer,
    private readonly metrics: ManagerMetrics,
  ) {}

  @MessagePattern(SUBJECTS.commands)
  async submit(@Payload() { submissions, until }: Delivery): Promise<DeliveryAnswer> {
    const { committer } = this;
    // A sender that has yet to hear this machine's clock learns it from the answer, and sends again.
    if (until?.boot !== machineTime().boot)
      return { replies: submissions.map(() => LATE), clock: committer.clock.read() };
    const replies = await committer.submit(submissions, until.uptimeMs);
    this.metrics.answered(replies);
    return { replies, clock: committer.clock.read() };
  }
}
