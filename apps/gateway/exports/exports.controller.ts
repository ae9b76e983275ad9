import { PassThrough } from 'node:stream';
import { Controller, StreamableFile } from '@nestjs/common';
import { HEADERS, type InstanceView, routes } from '#libs/contract';
import { checkNames, type Command, QuotaBudget } from '#libs/domain';
import { Blobs } from '../blobs/blobs';
import { bodyChunks } from '../http/chunks';
import { orThrow } from '../http/problems';
import { hangUpSignal, In, type Input, Serve } from '../http/serve';
import { Captures } from '../images/captures';
import { counted, GatewayJobs } from '../jobs/gateway-jobs';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { Views } from '../shared/views';
import { entryOf } from './manifest';
import { packExport } from './pack';
import { type Unpacked, unpackExport } from './unpack';

const LEAST = { instances: 1, cores: 1, memoryMiB: 1, diskMiB: 1 };

function importing(
  project: string,
  name: string | undefined,
  { manifest, contents }: Unpacked,
): Command<'ImportInstance'> {
  const blobs = Object.fromEntries(
    manifest.disks.map((disk) => [
      disk.name,
      { digest: disk.digest, virtualMiB: contents.get(entryOf(disk))?.virtualMiB ?? 0 },
    ]),
  );
  const request = { ...manifest.request, name: name ?? manifest.request.name };
  return {
    type: 'ImportInstance',
    project,
    request,
    blobs,
    variablesDigest: manifest.variables?.digest,
    tpmDigest: manifest.tpm?.digest,
    origin: manifest.origin,
  };
}

@Controller()
export class ExportsController {
  constructor(
    private readonly blobs: Blobs,
    private readonly captures: Captures,
    private readonly commands: Commands,
    private readonly jobs: GatewayJobs,
    private readonly reader: ClusterReader,
    private readonly views: Views,
  ) {}

  /** The answer begins once the disks are captured, and the capture lasts until it has been sent. */
  @Serve(routes.exportInstance)
  export(@In() input: Input<typeof routes.exportInstance>): Promise<StreamableFile> {
    const ref = this.reader.instanceRef(input);
    const signal = hangUpSignal(input);
    return new Promise((resolve, reject) => {
      const sent = this.captures.forCaller(
        input,
        ref,
        (capture) => {
          const archive = new PassThrough({ signal });
          const disposition = `attachment; filename="${capture.instance.spec.name}.tar"`;
          resolve(new StreamableFile(archive, { type: 'application/x-tar', disposition }));
          return packExport(capture, archive);
        },
        signal,
      );
      sent.catch(reject);
    });
  }

  @Serve(routes.importInstance)
  import(@In() input: Input<typeof routes.importInstance>): Promise<InstanceView> {
    const project = this.reader.project(input.query);
    const { name } = input.query;
    // A retry would find its own first try in its way. The rest of the request is known only at the archive's end.
    if (input.request.headers[HEADERS.idempotencyKey] === undefined) {
      const { cluster } = this.reader;
      orThrow(
        checkNames(cluster, project, name === undefined ? [] : [name]) ??
          new QuotaBudget(cluster, project).take(LEAST) ??
          {},
      );
    }
    const subject = { kind: 'instance', name: name ?? 'an export' } as const;
    return this.jobs.run(input, { project, kind: 'import', subject }, (doing) =>
      this.blobs.withLease('import', async (lease) => {
        const totalBytes = Number(input.request.headers['content-length'] ?? 0) || null;
        const chunks = counted(bodyChunks(input.body), doing, 'taking in an export', totalBytes);
        const command = importing(project, name, await unpackExport(lease, chunks, hangUpSignal(input)));
        const { entity } = await this.commands.send('instance', input, { ...command, endsJob: doing.job.id });
        return this.views.changedInstance(entity);
      }),
    );
  }
}
