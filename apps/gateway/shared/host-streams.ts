import { networkInterfaces } from 'node:os';
import { Inject, Injectable } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import { Platform } from '#libs/bus';
import { dialStream, type GatewayEnd } from '#libs/byte-stream';
import { answerSchemas, MAX_NEAR_ADDRESSES, type StreamOffer, type StreamPurpose, UNKNOWN_CALL } from '#libs/control';
import { codeOf, formatAddress, messageOf } from '#libs/runtime';
import { holderOf } from '../http/admission';
import { ApiProblem } from '../http/problems';
import { SharedLimit } from '../http/shared-limit';

const ANSWER_MS = 5000;
const WHAT = 'consoles, screens and transfers';

const ownAddresses = (): string[] =>
  Object.values(networkInterfaces())
    .flatMap((addresses = []) => addresses.filter(({ family, internal }) => family === 'IPv4' && !internal))
    .map(({ address }) => address)
    .slice(0, MAX_NEAR_ADDRESSES);

/** The host answers on NATS, and yet the gateway cannot connect to it. */
export class HostUnreachable extends ApiProblem {}

/** Opens byte streams to hosts. Each is a connection of its own, so none can delay what travels on NATS. */
@Injectable()
export class HostStreams {
  private readonly limit = new SharedLimit({ what: WHAT, each: 256, all: 4096 });
  /** The hosts whose own addresses need not be tried again. */
  private readonly reachedNearby = new Set<string>();

  constructor(@Inject(Platform) private readonly platform: Readonly<{ bus: Pick<Platform['bus'], 'call'> }>) {}

  /** It counts against the caller of the request until it has its result, or is destroyed. */
  async open(host: string, purpose: StreamPurpose, request: FastifyRequest): Promise<GatewayEnd> {
    const release = this.limit.take(holderOf(request, request.caller), 1);
    try {
      const stream = await this.connect(host, purpose);
      void stream.disconnected.then(release);
      return stream;
    } catch (error) {
      release();
      throw error;
    }
  }

  /**
   * A host's own address may be no use here: it is loopback if the host joined a gateway in a container through a
   * published port, and it may be on a network for migrations alone. So it is then asked for one on a network that both share.
   */
  private async connect(host: string, purpose: StreamPurpose): Promise<GatewayEnd> {
    if (this.reachedNearby.has(host)) return this.dialNearby(host, await this.ask(host, purpose, ownAddresses()));
    const usual = await this.ask(host, purpose);
    try {
      return await this.dial(host, usual);
    } catch (error) {
      const nearby = await this.ask(host, purpose, ownAddresses());
      if (nearby.address === usual.address) throw error;
      return this.dialNearby(host, nearby);
    }
  }

  private async dialNearby(host: string, offer: StreamOffer): Promise<GatewayEnd> {
    this.reachedNearby.add(host);
    return this.dial(host, offer).catch((error: unknown) => {
      this.reachedNearby.delete(host);
      throw error;
    });
  }

  private async ask(host: string, purpose: StreamPurpose, near?: string[]): Promise<StreamOffer> {
    const answer = await this.platform.bus.call(host, { call: 'open-stream', for: purpose, near }, ANSWER_MS);
    const refusal = answerSchemas.error.safeParse(answer).data?.error;
    if (refusal === UNKNOWN_CALL)
      throw new ApiProblem('conflict', `the agent of the host ${host} is too old for this. Upgrade drover there`);
    if (refusal !== undefined) throw new ApiProblem('conflict', refusal);
    const { data } = answerSchemas.openStream.safeParse(answer);
    if (!data) throw new ApiProblem('unavailable', `the host ${host} does not answer`);
    if ('full' in data) throw new ApiProblem('too-many-requests', `${data.full} ${WHAT} at once. Close one first`);
    return data.stream;
  }

  private dial(host: string, offer: StreamOffer): Promise<GatewayEnd> {
    return dialStream(offer, `the host ${host}`).catch((error: unknown) => {
      const place = formatAddress({ host: offer.address, port: offer.port });
      const cause = codeOf(error) ?? messageOf(error);
      throw new HostUnreachable('unavailable', `the gateway cannot reach the host ${host} at ${place}: ${cause}`);
    });
  }
}
