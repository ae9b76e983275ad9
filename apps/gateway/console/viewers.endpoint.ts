import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { WebSocket } from 'ws';
import { Platform } from '#libs/bus';
import { routes } from '#libs/contract';
import { type Instance, wrongState } from '#libs/domain';
import { messageOf } from '#libs/runtime';
import { holderOf } from '../http/admission';
import { ApiProblem, invalid, orThrow } from '../http/problems';
import { type Holder, SharedLimit } from '../http/shared-limit';
import { inputOf } from '../http/validation.pipe';
import { InstanceWaits } from '../instances/instance-waits';
import { PictureMemory } from '../screen/picture-memory';
import { requireScreen } from '../screen/require-screen';
import { ScreenSession } from '../screen/screen-session';
import { ClusterReader } from '../shared/cluster-reader';
import { HostStreams } from '../shared/host-streams';
import { ConsoleSession } from './console-session';
import { CLOSE, type ViewedGuest, Viewer } from './viewer';

/** The longest that a timer can wait. */
const FOR_EVER_MS = 2 ** 31 - 1;

type Kind = Readonly<{
  path: string;
  /** Throws unless the instance can be viewed. */
  require(instance: Instance): unknown;
  /** On top of the limits on streams. */
  limit?: SharedLimit;
  serve(viewer: Viewer, holder: Holder): Promise<void>;
}>;

function requireConsole(instance: Instance): void {
  orThrow(instance.run ?? wrongState(instance, 'have a console', 'running'));
  if (instance.spec.driver === 'sim') throw new ApiProblem('conflict', 'a simulated instance has no console');
}

const kinds = (pictures: PictureMemory): readonly Kind[] => [
  { path: routes.console.path, require: requireConsole, serve: (viewer) => new ConsoleSession(viewer).serve() },
  {
    path: routes.screen.path,
    require: requireScreen,
    limit: new SharedLimit({ what: 'screens', each: 32, all: 256 }),
    serve: (viewer, holder) => new ScreenSession(viewer, pictures.of(holder)).serve(),
  },
];

/** A Nest controller cannot take a WebSocket, so these are Fastify routes. `RequestChecks` holds them to their policy. */
@Injectable()
export class ViewersEndpoint implements OnModuleInit, OnModuleDestroy {
  private readonly viewers = new Set<Viewer>();

  constructor(
    private readonly http: HttpAdapterHost,
    private readonly pictures: PictureMemory,
    private readonly platform: Platform,
    private readonly reader: ClusterReader,
    private readonly streams: HostStreams,
    private readonly waits: InstanceWaits,
  ) {}

  onModuleInit(): void {
    void this.http.httpAdapter.getInstance<FastifyInstance>().register((scope, _options, done) => {
      scope.decorateRequest('instance');
      for (const kind of kinds(this.pictures)) {
        const preHandler = (request: FastifyRequest, reply: FastifyReply): Promise<void> =>
          this.findInstance(kind, request, reply);
        scope.get(kind.path, { websocket: true, preHandler }, (socket, request) => this.serve(kind, socket, request));
      }
      done();
    });
  }

  onModuleDestroy(): void {
    for (const viewer of this.viewers) viewer.close(CLOSE.goingAway, 'the gateway is stopping');
  }

  /** It runs before the upgrade, so that a refusal is problem JSON. */
  private async findInstance(kind: Kind, request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const instance = await this.reader.instance(inputOf<typeof routes.console>({ request, reply }));
    if (!request.ws) throw invalid('Upgrade', 'this route speaks WebSocket alone, so it needs a client for that');
    kind.require(instance);
    if (kind.limit) {
      const release = kind.limit.take(holderOf(request, request.caller), 1);
      const { socket } = request.raw;
      if (socket.destroyed) release();
      else socket.once('close', release);
    }
    request.setDecorator('instance', instance);
  }

  private async serve(kind: Kind, socket: WebSocket, request: FastifyRequest): Promise<void> {
    const viewer = new Viewer(socket, this.guestOf(request));
    this.viewers.add(viewer);
    await kind.serve(viewer, holderOf(request, request.caller)).catch((error: unknown) => {
      this.platform.logger.error({ route: kind.path, cause: messageOf(error) }, 'a viewer failed');
      viewer.close(CLOSE.failed, "something went wrong; the gateway's log says what");
    });
    this.viewers.delete(viewer);
  }

  private guestOf(request: FastifyRequest): ViewedGuest {
    const found = request.getDecorator<Instance>('instance');
    return {
      instance: () => this.reader.cluster.instances.get(found.id),
      runEnded: (run, signal, timeoutMs = FOR_EVER_MS) =>
        this.waits.until(found, (now) => now.run?.id !== run, timeoutMs, signal),
      open: (host, purpose) => this.streams.open(host, purpose, request),
    };
  }
}
