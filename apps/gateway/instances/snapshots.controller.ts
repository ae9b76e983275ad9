import { Controller } from '@nestjs/common';
import { type InstanceView, isoTime, routes, type SnapshotList, type SnapshotView } from '#libs/contract';
import { type Instance, reasonFields, refuseFor } from '#libs/domain';
import { pageOf } from '../http/paging';
import { problemOf } from '../http/problems';
import { type Exchange, In, type Input, Serve } from '../http/serve';
import { ClusterReader, type RefInput } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { DiskJobs } from './disk-jobs';

type SnapshotCommand = 'TakeSnapshot' | 'RevertSnapshot' | 'DeleteSnapshot';

const snapshotView = ({ name, disks, createdAt, freeze }: Instance['snapshots'][number]): SnapshotView => ({
  name,
  disks,
  createdAt: isoTime(createdAt),
  consistency: freeze ? (freeze.failure === null ? 'quiesced' : 'crash') : null,
  ...reasonFields(freeze && freeze.failure !== null ? { code: 'freeze-failed', error: freeze.failure } : null),
});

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
    private readonly jobs: DiskJobs,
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
    const { name } = input.body;
    const { after } = await this.run('TakeSnapshot', input, name);
    return snapshotNamed(after, name);
  }

  @Serve(routes.revertSnapshot)
  async revert(@In() input: Input<typeof routes.revertSnapshot>): Promise<InstanceView> {
    const { after } = await this.run('RevertSnapshot', input, input.name);
    return this.commands.showInstance(input, { entity: after, position: after.position });
  }

  @Serve(routes.deleteSnapshot)
  async delete(@In() input: Input<typeof routes.deleteSnapshot>): Promise<SnapshotView> {
    const { during } = await this.run('DeleteSnapshot', input, input.name);
    return snapshotNamed(during, input.name);
  }

  private async run(
    type: SnapshotCommand,
    input: Exchange & RefInput,
    snapshot: string,
  ): Promise<Readonly<{ during: Instance; after: Instance }>> {
    const { entity } = await this.commands.send('instance', input, {
      type,
      ...this.reader.instanceRef(input),
      snapshot,
    });
    return { during: entity, after: await this.jobs.outcome(entity, input) };
  }
}
