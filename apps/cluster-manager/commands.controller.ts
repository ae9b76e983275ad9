import { Controller } from '@nestjs/common';
import { MessagePattern, Payload } from '@nestjs/microservices';
import { SUBJECTS } from '#libs/bus';
import type { Reply, Submission } from '#libs/control';
import { Committer } from './committer';
import { ManagerMetrics } from './metrics';

@Controller()
export class CommandsController {
  constructor(
    private readonly committer: Committer,
    private readonly metrics: ManagerMetrics,
  ) {}

  @MessagePattern(SUBJECTS.commands)
  async submit(@Payload() submissions: readonly Submission[]): Promise<readonly Reply[]> {
    const replies = await this.committer.submit(submissions);
    this.metrics.answered(replies);
    return replies;
  }
}
