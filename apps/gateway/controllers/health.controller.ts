import { Controller } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { type HealthView, routes } from '#libs/contract';
import { ApiProblem } from '../http/problems';
import { Serve } from '../http/serve';

const READY_TIMEOUT_MS = 2000;

@Controller()
export class HealthController {
  /** Anyone may ask, so all who ask at once share one check. */
  private check: Promise<string | undefined> | undefined;

  constructor(private readonly platform: Platform) {}

  @Serve(routes.health)
  health(): HealthView {
    return { status: 'ok' };
  }

  @Serve(routes.readiness)
  async readiness(): Promise<HealthView> {
    const fault = await (this.check ??= this.findFault().finally(() => (this.check = undefined)));
    if (fault !== undefined) throw new ApiProblem('unavailable', fault);
    return { status: 'ok' };
  }

  /** A command that changes nothing still goes through NATS, the manager and Postgres. */
  private async findFault(): Promise<string | undefined> {
    const { bus, replica } = this.platform;
    const [reply] = await bus.deliver(
      [{ command: { type: 'Configure', settings: {} }, actor: 'gateway' }],
      READY_TIMEOUT_MS,
    );
    if (!reply || !('position' in reply)) return reply?.detail ?? 'the cluster-manager did not answer';
    return (await replica.reach(reply.position, READY_TIMEOUT_MS)) ? undefined : 'this gateway is behind the log';
  }
}
