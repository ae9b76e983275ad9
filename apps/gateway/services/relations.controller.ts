import { Controller } from '@nestjs/common';
import { type RelationDetail, type RelationList, type RelationView, routes } from '#libs/contract';
import { findRelation } from '#libs/domain';
import { maySeeSecrets } from '../access/caller';
import { pageOf } from '../http/paging';
import { orThrow } from '../http/problems';
import { In, type Input, Serve } from '../http/serve';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { Timeline } from '../shared/timeline';
import { relationView } from './service.view';

@Controller()
export class RelationsController {
  constructor(
    private readonly commands: Commands,
    private readonly reader: ClusterReader,
    private readonly timeline: Timeline,
  ) {}

  @Serve(routes.relate)
  async relate(@In() input: Input<typeof routes.relate>): Promise<RelationView> {
    const command = { type: 'AddRelation', project: this.reader.project(input.query), ...input.body } as const;
    return relationView((await this.commands.send('relation', input, command)).entity);
  }

  @Serve(routes.listRelations)
  list(@In() input: Input<typeof routes.listRelations>): Promise<RelationList> {
    return this.timeline.asOf(input, ({ cluster }) => {
      const isListed = this.reader.listed(input.query, cluster);
      return pageOf(cluster.relations.values(), input.query, relationView, isListed);
    });
  }

  @Serve(routes.getRelation)
  show(@In() { ref, query, request }: Input<typeof routes.getRelation>): RelationDetail {
    const relation = orThrow(findRelation(this.reader.cluster, { project: this.reader.project(query), relation: ref }));
    const present = Object.entries(relation.secrets.settings).filter(([unit]) => !relation.entries[unit]?.hasLeft);
    return Object.assign(relationView(relation), {
      settings: Object.fromEntries(maySeeSecrets(request.caller) ? present : []),
    });
  }

  @Serve(routes.removeRelation)
  async remove(@In() input: Input<typeof routes.removeRelation>): Promise<RelationView> {
    const command = { type: 'RemoveRelation', project: this.reader.project(input.query), relation: input.ref } as const;
    return relationView((await this.commands.send('relation', input, command)).entity);
  }
}
