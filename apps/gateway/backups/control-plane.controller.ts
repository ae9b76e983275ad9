import { PassThrough } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { Controller, StreamableFile } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { routes } from '#libs/contract';
import { messageOf } from '#libs/runtime';
import { hangUpSignal, In, type Input, Serve } from '../http/serve';
import { ControlPlaneBackups } from './control-plane';

@Controller()
export class ControlPlaneController {
  constructor(
    private readonly backups: ControlPlaneBackups,
    private readonly platform: Platform,
  ) {}

  /** A failure after the answer has begun can only cut it short, so its cause goes to the gateway's log. */
  @Serve(routes.backUp)
  backUp(@In() input: Input<typeof routes.backUp>): Promise<StreamableFile> {
    const signal = hangUpSignal(input);
    const logger = this.platform.logger.child({ service: 'gateway', actor: input.request.caller.name });
    return new Promise((resolve, reject) => {
      const sent = this.backups.with(async ({ cluster, generation, position }, bytes) => {
        const archive = new PassThrough({ signal });
        const disposition = `attachment; filename="drover-${cluster}-${generation}-${position}.tar"`;
        input.reply.header('cache-control', 'no-store');
        resolve(new StreamableFile(archive, { type: 'application/x-tar', disposition }));
        await pipeline(bytes, archive).then(
          () => logger.info({ position }, 'sent a backup'),
          (error: unknown) => logger.warn({ cause: messageOf(error) }, 'a backup was cut short'),
        );
      });
      sent.catch(reject);
    });
  }
}
