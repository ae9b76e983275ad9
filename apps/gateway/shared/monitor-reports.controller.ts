import { Controller } from '@nestjs/common';
import { EventPattern, Payload } from '@nestjs/microservices';
import { SUBJECTS } from '#libs/bus';
import type { Liveness, Proposing } from '#libs/control';
import { LivenessBoard } from './monitor-reports';

@Controller()
export class LivenessController {
  constructor(private readonly board: LivenessBoard) {}

  @EventPattern(SUBJECTS.liveness)
  hear(@Payload() liveness: Liveness): void {
    this.board.post(liveness);
  }

  @EventPattern(SUBJECTS.presence)
  notePresence(@Payload() { service }: Readonly<{ service: Proposing }>): void {
    this.board.notePresence(service);
  }
}
