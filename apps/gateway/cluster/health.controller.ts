import { Controller } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { type HealthView, routes } from '#libs/contract';
import { ApiProblem } from '../http/problems';
import { Serve } from '../http/serve';

@Controller()
export class HealthController {
  constructor(private readonly platform: Platform) {}

  @Serve(routes.health)
  health(): HealthView {
    return { status: 'ok' };
  }

  @Serve(routes.readiness)
  async readiness(): Promise<HealthView> {
    const fault = await this.platform.findFault();
    if (fault !== undefined) throw new ApiProblem('unavailable', fault);
    return { status: 'ok' };
  }
}
