import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { Platform } from '#libs/bus';
import { routes } from '#libs/contract';
import { wrongState } from '#libs/domain';
import { messageOf } from '#libs/runtime';
import { ApiProblem, invalid, orThrow } from '../http/problems';
import { inputOf } from '../http/validation.pipe';
import { InstanceWaits } from '../instances/instance-waits';
import { ClusterReader } from '../shared/cluster-reader';
import { CLOSE, ConsoleSession, type ConsoleTarget } from './console-session';

/** A Nest controller cannot take a WebSocket, so this is a Fastify route. `RequestChecks` holds it to its policy. */
@Injectable()
export class ConsoleEndpoint implements OnModuleInit, OnModuleDestroy {
  private readonly sessions = new Set<ConsoleSession>();

  constructor(
    private readonly http: HttpAdapterHost,
    private readonly platform: Platform,
    private readonly reader: ClusterReader,
    private readonly waits: InstanceWaits,
  ) {}

  onModuleInit(): void {
    void this.http.httpAdapter.getInstance<FastifyInstance>().register((scope, _options, done) => {
      scope.decorateRequest('instanceId', '');
      scope.addHook('preHandler', (request, reply) => this.findInstance(request, reply));
      scope.get(routes.console.path, { websocket: true }, (socket, request) =>
        this.serve(new ConsoleSession(socket, this.targetOf(request.getDecorator<string>('instanceId')))),
      );
      done();
    });
  }

  onModuleDestroy(): void {
    for (const session of this.sessions) session.close(CLOSE.goingAway, 'the gateway is stopping');
  }

  /** It runs before the upgrade, so that a refusal is problem JSON. */
  private async findInstance(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const input = inputOf<typeof routes.console>({ request, reply });
    const instance = await this.reader.instance(input);
    if (!request.ws) throw invalid('Upgrade', 'this route speaks WebSocket alone, so it needs a client for that');
    orThrow(instance.run ?? wrongState(instance, 'have a console', 'running'));
    if (instance.spec.driver === 'sim') throw new ApiProblem('conflict', 'a simulated instance has no console');
    request.setDecorator('instanceId', instance.id);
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
