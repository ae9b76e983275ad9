import { Controller } from '@nestjs/common';
import { routes, VolumeList, VolumeListQuery, VolumeView } from '#libs/contract';
import { Cluster, type Command, findHost, findInstance, findPool, findVolume, type Volume } from '#libs/domain';
import { longPageOf } from '../http/paging';
import { orThrow } from '../http/problems';
import { type Exchange, In, type Input, Serve } from '../http/serve';
import { JobWaits } from '../jobs/job-waits';
import { ClusterReader, type RefInput } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { Timeline } from '../shared/timeline';
import { volumeStateOf, volumeView } from './volume.view';

@Controller()
export class VolumesController {
  constructor(
    private readonly commands: Commands,
    private readonly jobs: JobWaits,
    private readonly reader: ClusterReader,
    private readonly timeline: Timeline,
  ) {}

  @Serve(routes.createVolume)
  create(@In() input: Input<typeof routes.createVolume>): Promise<VolumeView | VolumeList> {
    const command = { type: 'CreateVolumes', project: this.reader.project(input.query), request: input.body } as const;
    return this.commands.show('volume', input, command, ({ entity, entities }, { cluster }) =>
      input.body.count === undefined
        ? volumeView(cluster, entity)
        : { items: entities.map((each) => volumeView(cluster, each)), next: null },
    );
  }

  @Serve(routes.listVolumes)
  list(@In() input: Input<typeof routes.listVolumes>): Promise<VolumeList> {
    return this.timeline.asOf(input, ({ cluster }) => this.page(cluster, input.query));
  }

  @Serve(routes.getVolume)
  show(@In() input: Input<typeof routes.getVolume>): Promise<VolumeView> {
    return this.timeline.asOf(input, ({ cluster }) =>
      volumeView(
        cluster,
        orThrow(findVolume(cluster, { project: this.reader.projectIn(cluster, input.query), volume: input.ref })),
      ),
    );
  }

  @Serve(routes.changeVolume)
  change(@In() input: Input<typeof routes.changeVolume>): Promise<VolumeView> {
    return this.finish(input, { type: 'ChangeVolume', ...this.refOf(input), changes: input.body });
  }

  @Serve(routes.destroyVolume)
  destroy(@In() input: Input<typeof routes.destroyVolume>): Promise<VolumeView> {
    return this.finish(input, { type: 'DestroyVolume', ...this.refOf(input), purge: input.query.purge });
  }

  @Serve(routes.attachVolume)
  attach(@In() input: Input<typeof routes.attachVolume>): Promise<VolumeView> {
    const { instance, shortName } = input.body;
    return this.finish(input, { type: 'AttachVolume', ...this.refOf(input), instance, shortName });
  }

  @Serve(routes.detachVolume)
  detach(@In() input: Input<typeof routes.detachVolume>): Promise<VolumeView> {
    return this.finish(input, { type: 'DetachVolume', ...this.refOf(input) });
  }

  @Serve(routes.copyVolume)
  copy(@In() input: Input<typeof routes.copyVolume>): Promise<VolumeView> {
    return this.finish(input, { type: 'CopyVolume', ...this.refOf(input), name: input.body.name });
  }

  /** This may take hours, so the answer names the job. */
  @Serve(routes.moveVolume)
  move(@In() input: Input<typeof routes.moveVolume>): Promise<VolumeView> {
    const command = { type: 'MoveVolume', ...this.refOf(input), pool: input.body.pool, host: input.body.host } as const;
    return this.commands.show('volume', input, command, ({ entity, job = null }, { cluster }) =>
      Object.assign(volumeView(cluster, entity), { job }),
    );
  }

  private refOf({ ref, query }: RefInput): Readonly<{ project: string; volume: string }> {
    return { project: this.reader.project(query), volume: ref };
  }

  private async finish(exchange: Exchange, command: Command): Promise<VolumeView> {
    const { entity, position } = await this.jobs.after(
      'volume',
      await this.commands.send('volume', exchange, command),
      exchange,
    );
    return this.timeline.afterCommand(position, exchange, ({ cluster }) => volumeView(cluster, entity));
  }

  private page(cluster: Cluster, query: VolumeListQuery): Promise<VolumeList> {
    const isListed = this.reader.listed(query, cluster);
    const pool = query.pool === undefined ? undefined : orThrow(findPool(cluster, query.pool, 'pool')).name;
    const host = query.host === undefined ? undefined : orThrow(findHost(cluster, query.host, 'host')).name;
    const owner =
      query.instance === undefined
        ? undefined
        : { project: this.reader.projectIn(cluster, query), instance: query.instance };
    const candidates = owner
      ? cluster.volumes.of(orThrow(findInstance(cluster, owner)).id).sort((a, b) => a.serial - b.serial)
      : cluster.volumes.values();
    const matches = (volume: Volume): boolean =>
      volume.trash === null &&
      isListed(volume) &&
      (pool === undefined || volume.pool === pool) &&
      (host === undefined || volume.host === host) &&
      (query.state === undefined || volumeStateOf(cluster, volume) === query.state);
    return longPageOf(candidates, query, (volume) => volumeView(cluster, volume), matches);
  }
}
