import { Controller } from '@nestjs/common';
import { PoolList, PoolView, routes, UnownedDiskList, VolumeView } from '#libs/contract';
import { type Command, findHost, findPool } from '#libs/domain';
import { isAdmin } from '../access/caller';
import { pageOf } from '../http/paging';
import { ApiProblem, invalid, orThrow } from '../http/problems';
import { type Exchange, In, type Input, Serve } from '../http/serve';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { Timeline } from '../shared/timeline';
import { poolView } from './pool.view';
import { UnownedDisks } from './unowned-disks';
import { volumeView } from './volume.view';

@Controller()
export class PoolsController {
  constructor(
    private readonly commands: Commands,
    private readonly reader: ClusterReader,
    private readonly timeline: Timeline,
    private readonly unowned: UnownedDisks,
  ) {}

  @Serve(routes.listPools)
  list(@In() input: Input<typeof routes.listPools>): Promise<PoolList> {
    return this.timeline.asOf(input, ({ cluster }) =>
      pageOf(cluster.pools.values(), input.query, (pool) => poolView(cluster, pool, isAdmin(input))),
    );
  }

  @Serve(routes.getPool)
  show(@In() input: Input<typeof routes.getPool>): Promise<PoolView> {
    return this.timeline.asOf(input, ({ cluster }) =>
      poolView(cluster, orThrow(findPool(cluster, input.ref)), isAdmin(input)),
    );
  }

  @Serve(routes.createPool)
  create(@In() input: Input<typeof routes.createPool>): Promise<PoolView> {
    return this.send(input, { type: 'CreatePool', request: input.body });
  }

  @Serve(routes.changePool)
  change(@In() input: Input<typeof routes.changePool>): Promise<PoolView> {
    return this.send(input, { type: 'ChangePool', pool: input.ref, changes: input.body });
  }

  @Serve(routes.deletePool)
  delete(@In() input: Input<typeof routes.deletePool>): Promise<PoolView> {
    return this.send(input, { type: 'DeletePool', pool: input.ref });
  }

  @Serve(routes.listUnownedDisks)
  async listUnowned(@In() { ref }: Input<typeof routes.listUnownedDisks>): Promise<UnownedDiskList> {
    const pool = orThrow(findPool(this.reader.cluster, ref));
    const { disks, unanswered } = await this.unowned.in(pool);
    const items = disks.map(({ id, host, sizeMiB, snapshots, inUse }) => ({
      ...{ disk: id, pool: pool.name, host: pool.shared ? null : host },
      ...{ sizeMiB, snapshots: snapshots.length, inUse },
    }));
    return { items, unanswered };
  }

  @Serve(routes.adoptDisk)
  async adopt(@In() input: Input<typeof routes.adoptDisk>): Promise<VolumeView> {
    const { cluster } = this.reader;
    const { disk, name, host: ref } = input.body;
    const pool = orThrow(findPool(cluster, input.ref));
    const on = ref === undefined || pool.shared ? undefined : orThrow(findHost(cluster, ref, 'host')).name;
    const [match, ...others] = (await this.unowned.in(pool, disk)).disks.filter(
      ({ host }) => on === undefined || host === on,
    );
    if (!match) throw new ApiProblem('not-found', `disk: the pool ${pool.name} has no unowned disk "${disk}"`, 'disk');
    if (others.length > 0) throw invalid('host', `is needed, as several hosts have ${disk}`);
    if (match.inUse)
      throw new ApiProblem('in-use', `some process has ${disk} open, and a volume has one writer at most`);
    const { host, namespace, digest, sizeMiB } = match;
    const found = { disk, pool: pool.name, host, namespace, digest, sizeMiB: Math.max(1, sizeMiB) };
    const command = { type: 'AdoptVolume', project: this.reader.project(input.query), name, found } as const;
    return this.commands.show('volume', input, command, ({ entity }, then) => volumeView(then.cluster, entity));
  }

  private send(exchange: Exchange, command: Command): Promise<PoolView> {
    return this.commands.show('pool', exchange, command, ({ entity }, { cluster }) => poolView(cluster, entity, true));
  }
}
