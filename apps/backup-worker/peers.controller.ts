import { Controller } from '@nestjs/common';
import { EventPattern, Payload } from '@nestjs/microservices';
import { SUBJECTS } from '#libs/bus';
import { Peers } from './peers';

@Controller()
export class PeersController {
  constructor(private readonly peers: Peers) {}

  @EventPattern(SUBJECTS.presence)
  hear(@Payload() { worker }: Readonly<{ worker?: string }>): void {
    if (worker !== undefined) this.peers.hear(worker);
  }
}
