import { Controller, type OnModuleDestroy } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { routes } from '#libs/contract';
import { wrongState } from '#libs/domain';
import { messageOf } from '#libs/runtime';
import { ApiProblem, orThrow } from '../http/problems';
import { In, type Input, Serve } from '../http/serve';
import { acceptWebSocket, requireWebSocket } from '../http/websocket';
import { InstanceWaits } from '../instances/instance-waits';
import { ClusterReader } from '../shared/cluster-reader';
import { CLOSE, type ConsoleTarget, ConsoleSession } from './console-session';

@Controller()
export class ConsoleController implements OnModuleDestroy {
  private readonly sessions = new Set<ConsoleSession>();

  constructor(
    private readonly platform: Platform,
    private readonly reader: ClusterReader,
    private readonly waits: InstanceWaits,
  ) {}

  @Serve(routes.console)
  async attach(@In() input: Input<typeof routes.console>): Promise<void> {
    const instance = await this.reader.instance(this.reader.instanceRef(input));
    requireWebSocket(input);
    orThrow(instance.run ?? wrongState(instance, 'have a console', 'running'));
    if (instance.spec.driver === 'sim') throw new ApiProblem('conflict', 'a simulated instance has no console');
    acceptWebSocket(input, (socket) => void this.serve(new ConsoleSession(socket, this.targetOf(instance.id))));
  }

  onModuleDestroy(): void {
    for (const session of this.sessions) session.close(CLOSE.goingAway, 'the gateway is stopping');
  }

  private async serve(session: ConsoleSession): Promise<void> {
    this.sessions.add(session);
    await session.relay().catch((error: unknown) => {
      this.platform.logger.error({ cause: messageOf(error) }, 'a console failed');
      session.close(CLOSE.failed, "something went wrong; the gateway's log says what");
    });
    this.sessions.delete(session);
  }

  private targetOf(id: string): ConsoleTarget {
    return {
      instance: () => this.reader.cluster.instances.get(id),
      runEnded: (instance, run, timeoutMs, signal) =>
        this.waits.until(instance, (now) => now.run?.id !== run, timeoutMs, signal),
      call: (host, call, timeoutMs) => this.platform.bus.call(host, call, timeoutMs),
    };
  }
}
