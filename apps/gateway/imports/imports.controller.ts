// Imports of other platforms' machines. The gateway keeps nothing of them: bytes pass straight on to the job's host.
import type { Readable } from 'node:stream';
import { Controller } from '@nestjs/common';
import type { GatewayEnd } from '#libs/byte-stream';
import { type ImportPlanView, type ImportView, routes } from '#libs/contract';
import { type FileLink, receivedSchema } from '#libs/control';
import { dryRunContext, findJob, type ImportJob, isImport, notFound, previewImport, takesFiles } from '#libs/domain';
import { authorizeCommand } from '../access/authenticate';
import { SILENCE_MS } from '../http/chunks';
import { ApiProblem, invalid, orThrow } from '../http/problems';
import { type Addressed, type Exchange, In, type Input, Serve } from '../http/serve';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { HostStreams } from '../shared/host-streams';
import { Views } from '../shared/views';

type Target = Addressed & Readonly<{ query: Readonly<{ project?: string }> }>;

/** A body that breaks off, or falls silent, takes the stream with it. One that the host refuses is thrown away. */
function forward(body: Readable, stream: GatewayEnd, { request, reply }: Exchange): () => void {
  const { socket } = request.raw;
  const timeoutMs = socket.timeout ?? 0;
  // A host that is slow to store what it has holds the body up, and that is not the caller's silence.
  const onSilence = (): void => {
    if (stream.writableNeedDrain || body.readableEnded) socket.setTimeout(SILENCE_MS);
    else socket.destroy();
  };
  reply.raw.on('timeout', onSilence).once('close', () => stream.destroy());
  socket.setTimeout(SILENCE_MS);
  if (reply.raw.destroyed) stream.destroy();
  body.pipe(stream);
  return () => {
    socket.setTimeout(timeoutMs);
    body.unpipe(stream);
  };
}

@Controller()
export class ImportsController {
  constructor(
    private readonly commands: Commands,
    private readonly reader: ClusterReader,
    private readonly streams: HostStreams,
    private readonly views: Views,
  ) {}

  @Serve(routes.beginImport)
  async begin(@In() input: Input<typeof routes.beginImport>): Promise<ImportView> {
    const { files, fingerprint, expected, ...wishes } = input.body;
    const project = this.reader.project(input.query);
    const command = { type: 'BeginImport', project, files, fingerprint, expected, wishes } as const;
    const { entity, position, repeated } = await this.commands.send('job', input, command);
    const job = this.find({ ...input, ref: entity.id });
    const isNew = !repeated && job.serial === position;
    return this.viewOf(job, isNew ? files.map(() => 0) : await this.receivedOrNot(job, input));
  }

  @Serve(routes.getImport)
  async show(@In() input: Input<typeof routes.getImport>): Promise<ImportView> {
    const received = await this.receivedOrNot(this.find(input), input);
    return this.viewOf(this.find(input), received);
  }

  @Serve(routes.sendImportFile)
  async send(@In() input: Input<typeof routes.sendImportFile>): Promise<ImportView> {
    const { body, name, query, request } = input;
    try {
      const job = this.findTakingFiles(input);
      const file = /^\d{1,4}$/.test(name) ? Number(name) : -1;
      if (!body || !job.work.import.files[file])
        throw new ApiProblem(
          'not-found',
          `the files of this import are numbered 0 to ${job.work.import.files.length - 1}`,
        );
      const { offset = 0, framed = false } = query;
      const stream = await this.streams.open(
        job.host,
        { purpose: 'import-file', job: job.id, file, offset, framed },
        request,
      );
      const stop = forward(body, stream, input);
      const { receivedBytes } = await stream.result(receivedSchema).finally(stop);
      return this.viewOf(this.find(input), receivedBytes);
    } finally {
      // A caller that cannot send hears no answer.
      body?.resume();
    }
  }

  @Serve(routes.linkImportFiles)
  async link(@In() input: Input<typeof routes.linkImportFiles>): Promise<ImportView> {
    const job = this.findTakingFiles(input);
    if (input.body.files.length !== job.work.import.files.length)
      throw invalid('files', 'must have one for each file of the import');
    const received = await this.received(job, input, [...input.body.files]);
    return this.viewOf(this.find(input), received);
  }

  @Serve(routes.previewImport)
  preview(@In() input: Input<typeof routes.previewImport>): ImportPlanView {
    const { expected, ...wishes } = input.body;
    const [{ cluster }, { caller }] = [this.reader, input.request];
    const asked = { project: this.reader.project(input.query), wishes, expected };
    authorizeCommand(caller, cluster, { type: 'BeginImport', ...asked, files: [] });
    return orThrow(previewImport(cluster, asked, dryRunContext(caller.name, Date.now())));
  }

  private find({ ref, query }: Target): ImportJob {
    const job = orThrow(findJob(this.reader.cluster, { project: this.reader.project(query), job: ref }));
    return orThrow<ImportJob>(isImport(job) ? job : notFound('job', ref));
  }

  private findTakingFiles(target: Target): ImportJob {
    const job = this.find(target);
    if (takesFiles(job)) return job;
    const why = job.reason ?? 'its host has read them';
    throw new ApiProblem('conflict', `the import takes no more files: ${why}`);
  }

  private async received({ id, host }: ImportJob, { request }: Exchange, links?: FileLink[]): Promise<number[]> {
    const stream = await this.streams.open(host, { purpose: 'import-state', job: id, links }, request);
    return (await stream.end().result(receivedSchema)).receivedBytes;
  }

  /** What the log knows of an import is worth showing, whatever ails its host. */
  private async receivedOrNot(job: ImportJob, exchange: Exchange): Promise<number[]> {
    return takesFiles(job) ? this.received(job, exchange).catch(() => []) : [];
  }

  private viewOf(job: ImportJob, received: readonly number[]): ImportView {
    const { files, fingerprint, plan } = job.work.import;
    const receivedOf = (index: number, sizeBytes: number): number | null =>
      plan ? sizeBytes : (received[index] ?? null);
    return Object.assign(this.views.job(job), {
      files: files.map(({ name, sizeBytes }, index) => ({
        name,
        sizeBytes,
        receivedBytes: receivedOf(index, sizeBytes),
      })),
      takesFiles: takesFiles(job),
      fingerprint,
      plan,
    });
  }
}
