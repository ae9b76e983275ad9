// What is too large or too secret for orders and heartbeats: a hook's context, and its output.
import { hash } from 'node:crypto';
import { Controller, StreamableFile } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { type HookOutputView, routes } from '#libs/contract';
import { type Hook, hookContextOf, hostsOf, MAX_HOOK_OUTPUT_BYTES, type Unit } from '#libs/domain';
import { Blobs } from '../blobs/blobs';
import { digestOf } from '../blobs/folder';
import { wholeBody } from '../http/chunks';
import { ApiProblem, bodyOver } from '../http/problems';
import { type Addressed, In, type Input, Serve } from '../http/serve';

@Controller()
export class HooksController {
  constructor(
    private readonly blobs: Blobs,
    private readonly platform: Platform,
  ) {}

  @Serve(routes.hookContext)
  async context(@In() input: Input<typeof routes.hookContext>): Promise<StreamableFile> {
    const { unit, hook } = await this.find(input);
    const context = hookContextOf(this.platform.replica.cluster, unit, hook.duty);
    return new StreamableFile(Buffer.from(JSON.stringify(context)), { type: 'application/json' });
  }

  @Serve(routes.uploadHookOutput)
  async output(@In() input: Input<typeof routes.uploadHookOutput>): Promise<HookOutputView> {
    await this.find(input);
    const bytes = await wholeBody(input.body, MAX_HOOK_OUTPUT_BYTES, () => bodyOver(MAX_HOOK_OUTPUT_BYTES));
    const digest = digestOf(hash('sha256', bytes));
    await this.blobs.keepAWhile((lease) => lease.keepBytes(bytes, digest));
    return { digest };
  }

  /** A host hears of a hook from a monitor, which may be ahead of this gateway. It gets only those of its own guests. */
  private async find({ ref, name, request }: Addressed): Promise<{ unit: Unit; hook: Hook }> {
    const { replica } = this.platform;
    if (replica.cluster.units.get(ref)?.hook?.id !== name) await replica.catchUp();
    const unit = replica.cluster.units.get(ref);
    const instance = replica.cluster.instances.get(unit?.instance ?? '');
    if (unit?.hook?.id !== name || !instance || !hostsOf(instance).includes(request.caller.name))
      throw new ApiProblem('not-found', 'no guest of this host is to run that hook');
    return { unit, hook: unit.hook };
  }
}
