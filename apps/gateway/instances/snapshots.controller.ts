import { Controller } from '@nestjs/common';
import { type InstanceView, isoTime, routes, type SnapshotList, type SnapshotView } from '#libs/contract';
import { type Instance, reasonFields, refuseFor, sizeOfSnapshot, type Snapshot } from '#libs/domain';
import { pageOf } from '../http/paging';
import { problemOf } from '../http/problems';
import { In, type Input, Serve } from '../http/serve';
import { JobWaits } from '../jobs/job-waits';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';

function snapshotView(snapshot: Snapshot): SnapshotView {
  const { name, disks, createdAt, freeze, memory, scheduled = false } = snapshot;
  return {
    name,
    disks,
    sizeMiB: snapshot.sizeMiB === undefined && !memory ? null : sizeOfSnapshot(snapshot),
    memory: memory !== undefined,
    scheduled,
    createdAt: isoTime(createdAt),
    consistency: freeze ? (freeze.failure === null ? 'quiesced' : 'crash') : null,
    ...reasonFields(freeze && freeze.failure !== null ? { code: 'freeze-failed', error: freeze.failure } : null),
  };
}

function snapshotNamed({ snapshots, spec }: Instance, name: string): SnapshotView {
  const snapshot = snapshots.find((each) => each.name.toLowerCase() === name.toLowerCase());
  if (snapshot) return snapshotView(snapshot);
  const { refusal } = refuseFor('not-found', { code: 'snapshot-not-found', instance: spec.name, snapshot: name });
  throw problemOf(refusal);
}

@Controller()
export class SnapshotsController {
  constructor(
    private readonly commands: Commands,
    private readonly jobs: JobWaits,
    private readonly reader: ClusterReader,
  ) {}

  @Serve(routes.listSnapshots)
  async list(@In() input: Input<typeof routes.listSnapshots>): Promise<SnapshotList> {
    const { snapshots } = await this.reader.instance(input);
    // They are taken one at a time, so the time of each is a cursor.
    const numbered = snapshots.map((snapshot) => ({ ...snapshot, serial: snapshot.createdAt }));
    return pageOf(numbered, input.query, snapshotView);
  }

  @Serve(routes.createSnapshot)
  async create(@In() input: Input<typeof routes.createSnapshot>): Promise<SnapshotView> {
    const { name, memory } = input.body;
    const command = {
      type: 'TakeSnapshot',
      ...this.reader.instanceRef(input),
      snapshot: name,
      ...(memory && { memory }),
    } as const;
    const { entity } = await this.jobs.after('instance', await this.commands.send('instance', input, command), input);
    return snapshotNamed(entity, name);
  }

  @Serve(routes.revertSnapshot)
  async revert(@In() input: Input<typeof routes.revertSnapshot>): Promise<InstanceView> {
    const { purge } = input.query;
    const command = {
      type: 'RevertSnapshot',
      ...this.reader.instanceRef(input),
      snapshot: input.name,
      ...(purge && { purge }),
    } as const;
    const answer = await this.commands.send('instance', input, command);
    return this.commands.showInstance(input, await this.jobs.after('instance', answer, input));
  }

  @Serve(routes.deleteSnapshot)
  async delete(@In() input: Input<typeof routes.deleteSnapshot>): Promise<SnapshotView> {
    const command = { type: 'DeleteSnapshot', ...this.reader.instanceRef(input), snapshot: input.name } as const;
    const answer = await this.commands.send('instance', input, command);
    await this.jobs.after('instance', answer, input);
    return snapshotNamed(answer.entity, input.name);
  }
}
