import { isDeepStrictEqual } from 'node:util';
import type { Gate, Run } from '#libs/control';
import { messageOf } from '#libs/runtime';
import type { Networking } from './network';

/** Keeps the gate that is ordered in force on a run's taps. A new agent does not know what is there, and sets it anew. */
export class Gatekeeper {
  /** Why the gate is not in force. */
  fault: string | undefined;
  private inForce: Readonly<{ gate: Gate | undefined }> | undefined;

  constructor(
    private readonly networking: Pick<Networking, 'setGate'>,
    private readonly run: Run,
  ) {}

  async keep(gate: Gate | undefined): Promise<void> {
    if (this.inForce && isDeepStrictEqual(this.inForce.gate, gate)) return;
    this.inForce = undefined;
    try {
      await this.networking.setGate(this.run, gate);
      this.inForce = { gate };
      this.fault = undefined;
    } catch (error) {
      this.fault = messageOf(error);
    }
  }
}
