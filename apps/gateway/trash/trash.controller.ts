import assert from 'node:assert';
import { Controller } from '@nestjs/common';
import { InstanceView, isoTime, routes, TrashList, TrashView, VolumeView } from '#libs/contract';
import { Cluster, expiryOf, findTrashEntry, idOf, type TrashEntry } from '#libs/domain';
import { longPageOf } from '../http/paging';
import { orThrow } from '../http/problems';
import { In, type Input, Serve } from '../http/serve';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { Timeline } from '../shared/timeline';
import { volumeView } from '../volumes/volume.view';

function trashView(cluster: Cluster, entry: TrashEntry): TrashView {
  const { id, kind, name, project } = entry;
  const volumes = cluster.volumes.inTrash(id).map(({ name, pool, host, sizeMiB }) => ({ name, pool, host, sizeMiB }));
  const expiry = expiryOf(cluster, entry);
  return {
    ...{ id, kind, name, project, sizeMiB: volumes.reduce((sum, { sizeMiB }) => sum + (sizeMiB ?? 0), 0), volumes },
    deletedAt: isoTime(entry.createdAt),
    expiresAt: expiry === null ? null : isoTime(expiry),
  };
}

@Controller()
export class TrashController {
  constructor(
    private readonly commands: Commands,
    private readonly reader: ClusterReader,
    private readonly timeline: Timeline,
  ) {}

  @Serve(routes.listTrash)
  list(@In() input: Input<typeof routes.listTrash>): Promise<TrashList> {
    return this.timeline.asOf(input, ({ cluster }) =>
      longPageOf(
        cluster.trash.values(),
        input.query,
        (entry) => trashView(cluster, entry),
        this.reader.listed(input.query, cluster),
      ),
    );
  }

  @Serve(routes.getTrashEntry)
  show(@In() input: Input<typeof routes.getTrashEntry>): Promise<TrashView> {
    return this.timeline.asOf(input, ({ cluster }) =>
      trashView(
        cluster,
        orThrow(findTrashEntry(cluster, { project: this.reader.projectIn(cluster, input.query), entry: input.ref })),
      ),
    );
  }

  @Serve(routes.restoreFromTrash)
  async restore(@In() input: Input<typeof routes.restoreFromTrash>): Promise<InstanceView | VolumeView> {
    const command = {
      type: 'RestoreFromTrash',
      project: this.reader.project(input.query),
      entry: input.ref,
      name: input.body.name,
    } as const;
    const answer = await this.commands.send('instance', input, command);
    if (answer.entities.length > 0) return this.commands.showInstance(input, answer);
    const [volume] = await this.reader.entitiesAt('volume', answer.subjects.map(idOf), answer.position);
    assert(volume, 'what is restored is an instance or a volume');
    return this.timeline.afterCommand(answer.position, input, ({ cluster }) => volumeView(cluster, volume));
  }

  @Serve(routes.purgeFromTrash)
  purge(@In() input: Input<typeof routes.purgeFromTrash>): Promise<TrashView> {
    const command = { type: 'PurgeFromTrash', project: this.reader.project(input.query), entry: input.ref } as const;
    return this.commands.show('trash', input, command, ({ entity }, { cluster }) => trashView(cluster, entity));
  }

  @Serve(routes.emptyTrash)
  empty(@In() input: Input<typeof routes.emptyTrash>): Promise<TrashList> {
    const command = { type: 'EmptyTrash', project: this.reader.project(input.query) } as const;
    return this.commands.show('trash', input, command, ({ entities }, { cluster }) => ({
      items: entities.map((entry) => trashView(cluster, entry)),
      next: null,
    }));
  }
}
