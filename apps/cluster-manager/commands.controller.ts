import { Controller } from '@nestjs/common';
import { MessagePattern, Payload } from '@nestjs/microservices';
import { SUBJECTS } from '#libs/bus';
import type { Reply, Submission } from '#libs/control';
import { Committer } from './committer';

@Controller()
export class CommandsController {
  constructor(private readonly committer: Committer) {}

  @MessagePattern(SUBJECTS.commands)
  submit(@Payload() submissions: readonly Submission[]): Promise<readonly Reply[]> {
    return this.committer.submit(submissions);
  }
}
