// What needs a backup's own data. Only a backup-worker has the key for that.
import assert from 'node:assert';
import { Readable } from 'node:stream';
import { Controller, StreamableFile } from '@nestjs/common';
import { bytesSubject, NobodyAnswers, Platform, SUBJECTS } from '#libs/bus';
import { InstanceView, routes, VolumeView } from '#libs/contract';
import { NOT_IN_BACKUP } from '#libs/control';
import { type BackupContents, idOf, notFound, type StoredBackup, usableBackup } from '#libs/domain';
import { Failure } from '#libs/runtime';
import { isAdmin } from '../access/caller';
import { ApiProblem, orThrow } from '../http/problems';
import { hangUpSignal, In, type Input, Serve } from '../http/serve';
import { JobWaits } from '../jobs/job-waits';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { Timeline } from '../shared/timeline';
import { volumeView } from '../volumes/volume.view';

/** A worker may have to load the index of a large store. */
const CONTENTS_TIMEOUT_MS = 120_000;

const NO_CONTENTS: BackupContents = { request: null, origin: null, defaultCpu: null, disks: [] };

function asProblem(error: unknown): never {
  if (error instanceof NobodyAnswers)
    throw new ApiProblem('unavailable', `it takes a backup-worker, and ${error.message}`);
  if (!(error instanceof Failure)) throw error;
  const isMissing = error.message.startsWith(NOT_IN_BACKUP);
  throw new ApiProblem(isMissing ? 'not-found' : 'conflict', error.message.replace(`${NOT_IN_BACKUP}: `, ''));
}

@Controller()
export class RestoresController {
  constructor(
    private readonly commands: Commands,
    private readonly jobs: JobWaits,
    private readonly platform: Platform,
    private readonly reader: ClusterReader,
    private readonly timeline: Timeline,
  ) {}

  /** This may take hours, so the answer names the job. */
  @Serve(routes.restoreBackup)
  async restore(@In() input: Input<typeof routes.restoreBackup>): Promise<InstanceView | VolumeView> {
    const ref = { project: this.reader.project(input.query), backup: input.ref };
    const backup = orThrow(usableBackup(this.reader.cluster, ref));
    orThrow(backup.project !== null || isAdmin(input) ? backup : notFound('backup', input.ref));
    const { name, inPlace, instant, disk, pool, host, purge } = input.body;
    const wishes = { name, inPlace, instant, disk, pool, host, purge };
    const command = { type: 'RestoreBackup', ...ref, ...wishes, contents: await this.contentsOf(backup) } as const;
    const answer = await this.commands.send('instance', input, command);
    const { job = null, position } = answer;
    if (answer.entities.length > 0) {
      const view = await this.commands.showInstance(input, answer);
      return Object.assign(view, { job: instant ? 'instant-restore' : 'restore', jobId: job });
    }
    const [volume] = await this.reader.entitiesAt('volume', answer.subjects.slice(0, 1).map(idOf), position);
    assert(volume, 'what is restored is an instance or a volume');
    return this.timeline.afterCommand(position, input, ({ cluster }) =>
      Object.assign(volumeView(cluster, volume), { job }),
    );
  }

  /** The answer begins once the file is found. A failure after that can only cut it short. */
  @Serve(routes.getBackupFile)
  async file(@In() input: Input<typeof routes.getBackupFile>): Promise<StreamableFile> {
    this.jobs.requireWorker();
    const { path, disk, partition } = input.query;
    const project = this.reader.project(input.query);
    const command = { type: 'GetBackupFile', project, backup: input.ref, path, disk, partition } as const;
    const { entity: job } = await this.commands.submit('job', input, { command, actor: input.request.caller.name });
    const hangUp = hangUpSignal(input);
    const ended = new AbortController();
    this.jobs.outcome(job.id, hangUp).catch((error: unknown) => ended.abort(error));
    const pieces = this.platform.bus.requests.take(bytesSubject(job.id), AbortSignal.any([ended.signal, hangUp]));
    const first = await pieces.next().catch(asProblem);
    const body = Readable.from(pieces, { objectMode: false });
    if (!first.done) body.unshift(first.value);
    hangUp.addEventListener('abort', () => body.destroy());
    input.reply.header('cache-control', 'no-store').header('x-content-type-options', 'nosniff');
    return new StreamableFile(body, { type: 'application/octet-stream', disposition: 'attachment' });
  }

  private async contentsOf({ id, kind }: StoredBackup): Promise<BackupContents> {
    if (kind === 'control-plane') return NO_CONTENTS;
    const asked = this.platform.bus.requests.ask(SUBJECTS.backupContents, { backup: id }, CONTENTS_TIMEOUT_MS);
    return JSON.parse((await asked.catch(asProblem)).toString()) as BackupContents;
  }
}
