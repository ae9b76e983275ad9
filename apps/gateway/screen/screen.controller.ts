import { Controller } from '@nestjs/common';
import { z } from 'zod';
import type { GatewayEnd } from '#libs/byte-stream';
import { type KeysView, routes } from '#libs/contract';
import type { StreamPurpose } from '#libs/control';
import { wrongState } from '#libs/domain';
import { unlessAborted } from '#libs/runtime';
import { holderOf } from '../http/admission';
import { ApiProblem, problemOf } from '../http/problems';
import { type Exchange, hangUpSignal, In, type Input, Serve } from '../http/serve';
import { ClusterReader } from '../shared/cluster-reader';
import { HostStreams } from '../shared/host-streams';
import { pressesOf } from './keys';
import { PictureMemory } from './picture-memory';
import { requireScreen } from './require-screen';
import { takeScreenshot } from './screenshot';

const SCREENSHOT_MS = 20_000;

@Controller()
export class ScreenController {
  constructor(
    private readonly pictures: PictureMemory,
    private readonly reader: ClusterReader,
    private readonly streams: HostStreams,
  ) {}

  @Serve(routes.screenshot)
  async screenshot(@In() input: Input<typeof routes.screenshot>): Promise<Buffer> {
    const { request, reply } = input;
    const run = requireScreen(await this.reader.instance(input));
    const withPicture = this.pictures.of(holderOf(request, request.caller));
    const png = await this.withStream(input, run.host, { purpose: 'screen', run: run.id }, (stream) => {
      const giveUp = (): unknown => stream.destroy(new ApiProblem('unavailable', 'its screen showed nothing in time'));
      const late = setTimeout(giveUp, SCREENSHOT_MS);
      return withPicture((hold) => takeScreenshot(stream, hold)).finally(() => clearTimeout(late));
    });
    reply.type('image/png').headers({ 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' });
    return png;
  }

  /** What is typed may be a password, so it is in no log. */
  @Serve(routes.keys)
  async keys(@In() input: Input<typeof routes.keys>): Promise<KeysView> {
    const instance = await this.reader.instance(input);
    const presses = pressesOf(input.body);
    const run = requireScreen(instance);
    if (instance.state === 'paused') throw problemOf(wrongState(instance, 'take keys', 'running').refusal);
    const purpose = { purpose: 'keys', run: run.id, presses } as const;
    await this.withStream(input, run.host, purpose, (stream) => stream.result(z.unknown()));
    return { pressed: presses.length };
  }

  /** A caller that hangs up ends the work. */
  private async withStream<T>(
    exchange: Exchange,
    host: string,
    purpose: StreamPurpose,
    work: (stream: GatewayEnd) => Promise<T>,
  ): Promise<T> {
    const stream = await this.streams.open(host, purpose, exchange.request);
    const hangUp = hangUpSignal(exchange);
    try {
      return await unlessAborted(hangUp, work(stream));
    } catch (error) {
      throw hangUp.aborted ? hangUp.reason : error;
    } finally {
      stream.destroy();
    }
  }
}
