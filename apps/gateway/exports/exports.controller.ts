import { PassThrough } from 'node:stream';
import { Controller, StreamableFile } from '@nestjs/common';
import { type InstanceView, routes } from '#libs/contract';
import { Blobs } from '../blobs/blobs';
import { bodyChunks } from '../http/chunks';
import { hangUpSignal, In, type Input, Serve } from '../http/serve';
import { Captures } from '../images/captures';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { Views } from '../shared/views';
import { entryOf } from './manifest';
import { packExport } from './pack';
import { unpackExport } from './unpack';

@Controller()
export class ExportsController {
  constructor(
    private readonly blobs: Blobs,
    private readonly captures: Captures,
    private readonly commands: Commands,
    private readonly reader: ClusterReader,
    private readonly views: Views,
  ) {}

  /** The answer begins once the disks are captured, and the capture lasts until it has been sent. */
  @Serve(routes.exportInstance)
  export(@In() input: Input<typeof routes.exportInstance>): Promise<StreamableFile> {
    const order = { ...this.reader.instanceRef(input), rootOnly: false };
    const signal = hangUpSignal(input);
    return new Promise((resolve, reject) => {
      const sent = this.captures.with(input, order, (capture) => {
        const archive = new PassThrough({ signal });
        const disposition = `attachment; filename="${capture.instance.spec.name}.tar"`;
        resolve(new StreamableFile(archive, { type: 'application/x-tar', disposition }));
        return packExport(capture, archive);
      });
      sent.catch(reject);
    });
  }

  @Serve(routes.importInstance)
  import(@In() input: Input<typeof routes.importInstance>): Promise<InstanceView> {
    const project = this.reader.project(input.query);
    const signal = hangUpSignal(input);
    return this.blobs.withLease('import', async (lease) => {
      const { manifest, contents } = await unpackExport(lease, bodyChunks(input.body), signal);
      const request = { ...manifest.request, name: input.query.name ?? manifest.request.name };
      const blobs = Object.fromEntries(
        manifest.disks.map((disk) => [
          disk.name,
          { digest: disk.digest, virtualMiB: contents.get(entryOf(disk))?.virtualMiB ?? 0 },
        ]),
      );
      const { entity } = await this.commands.send('instance', input, {
        type: 'ImportInstance',
        project,
        request,
        blobs,
        variablesDigest: manifest.variables?.digest,
        origin: manifest.origin,
      });
      return this.views.changedInstance(entity);
    });
  }
}
