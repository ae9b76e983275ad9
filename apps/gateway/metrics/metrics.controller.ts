import { Controller } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { routes } from '#libs/contract';
import { METRICS_TYPE } from '#libs/metrics';
import { ApiProblem } from '../http/problems';
import { In, type Input, Serve } from '../http/serve';
import { mayReadMetrics } from './scrape-access';

@Controller()
export class MetricsController {
  constructor(private readonly platform: Platform) {}

  @Serve(routes.metrics)
  async metrics(@In() { request, reply }: Input<typeof routes.metrics>): Promise<string> {
    if (!mayReadMetrics(request.caller))
      throw new ApiProblem('forbidden', 'metrics tell of all projects, and this token is for one');
    const text = await this.platform.metrics.render();
    reply.type(METRICS_TYPE);
    return text;
  }
}
