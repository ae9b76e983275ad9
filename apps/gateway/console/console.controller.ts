import { Controller, type OnModuleDestroy } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { routes } from '#libs/contract';
import { wrongState } from '#libs/domain';
import { messageOf } from '#libs/runtime';
import { ApiProblem, orThrow } from '../http/problems';
import { In, type Input, Serve } from '../http/serve';
import { acceptWebSocket, requireWebSocket } from '../http/websocket';
import { InstanceWaits } from '../instances/instance-waits';
import { Reads } from '../shared/cluster-reader';
import { CLOSE, type Line, Viewer } from './console-session';

@Controller()
export class ConsoleController implements OnModuleDestroy {
  private readonly viewers = new Set<Viewer>();

  constructor(
    private readonly platform: Platform,
    private readonly reads: Reads,
    private readonly waits: InstanceWaits,
  ) {}

  @Serve(routes.console)
  async attach(@In() input: Input<typeof routes.console>): Promise<void> {
    const instance = await this.reads.instance(this.reads.instanceRef(input));
    requireWebSocket(input);
    orThrow(instance.run ?? wrongState(instance, 'have a console', 'running'));
    if (instance.spec.driver === 'sim') throw new ApiProblem('conflict', 'a simulated instance has no console');
    acceptWebSocket(input, (socket) => void this.serve(new Viewer(socket, this.lineTo(instance.id))));
  }

  onModuleDestroy(): void {
    for (const viewer of this.viewers) viewer.close(CLOSE.goingAway, 'the gateway is stopping');
  }

  private async serve(viewer: Viewer): Promise<void> {
    this.viewers.add(viewer);
    await viewer.relay().catch((error: unknown) => {
      this.platform.logger.error({ cause: messageOf(error) }, 'a console failed');
      viewer.close(CLOSE.failed, "something went wrong; the gateway's log says what");
    });
    this.viewers.delete(viewer);
  }

  private lineTo(id: string): Line {
    return {
      instance: () => this.reads.cluster.instances.get(id),
      runEnded: (instance, run, timeoutMs, signal) =>
        this.waits.until(instance, (now) => now.run?.id !== run, timeoutMs, signal),
      call: (host, call, timeoutMs) => this.platform.bus.call(host, call, timeoutMs),
    };
  }
}
