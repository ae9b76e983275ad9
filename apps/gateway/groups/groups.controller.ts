import { Controller } from '@nestjs/common';
import {
  type CommitView,
  groupActionRoute,
  groupActions,
  type GroupList,
  type GroupView,
  type PlannedGroupView,
  type RevisionList,
  routes,
} from '#libs/contract';
import { fieldAsWritten } from '#libs/contract/shapes';
import {
  type Cluster,
  type Command,
  currentOf,
  decide,
  findGroup,
  type Group,
  type GroupRef,
  type GroupState,
  type Plan,
  planOf,
  prepareCommit,
  dryRunContext,
  rosterOf,
  withoutSecrets,
  isFactOf,
} from '#libs/domain';
import { authorizeCommand } from '../access/authenticate';
import { maySeeSecrets } from '../access/caller';
import { longPageOf } from '../http/paging';
import { ApiProblem, invalid, orThrow } from '../http/problems';
import { actionOf, type Exchange, In, type Input, Serve, ServeActions } from '../http/serve';
import { type RefInput, ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { Timeline } from '../shared/timeline';
import { Views } from '../shared/views';
import { revisionView } from './group.view';

const commitView = (group: GroupState, plan: Plan): CommitView => ({
  name: group.name,
  revision: currentOf(group).number,
  plan,
});

const shownTo = <View extends Pick<GroupView, 'spec'>>({ request }: Exchange, view: View): View =>
  maySeeSecrets(request.caller) ? view : { ...view, spec: withoutSecrets(view.spec) };

function asWritten(body: unknown, error: unknown): unknown {
  if (!(error instanceof ApiProblem) || error.field === undefined) return error;
  const field = fieldAsWritten(body, error.field);
  return new ApiProblem(error.code, field + error.message.slice(error.field.length), field, error.reason);
}

/** A request that changed nothing has left no plan in the log. */
const loggedPlan = ({ committed }: Group, position: number): Plan | undefined =>
  committed?.through === position ? committed.plan : undefined;

const planLeft = (cluster: Cluster, group: Group): Plan => planOf(group, group, rosterOf(cluster, group));

@Controller()
export class GroupsController {
  constructor(
    private readonly commands: Commands,
    private readonly reader: ClusterReader,
    private readonly timeline: Timeline,
    private readonly views: Views,
  ) {}

  @Serve(routes.commitGroup)
  commit(@In() input: Input<typeof routes.commitGroup>): Promise<CommitView> {
    return this.commitOrPretend(input).catch((error: unknown) => {
      throw asWritten(input.request.body, error);
    });
  }

  @Serve(routes.scaleGroup)
  scale(@In() input: Input<typeof routes.scaleGroup>): Promise<PlannedGroupView> {
    return this.sendOrPretend(input, { type: 'ScaleGroup', ...this.refOf(input), size: input.body.size });
  }

  @Serve(routes.rollbackGroup)
  rollBack(@In() input: Input<typeof routes.rollbackGroup>): Promise<PlannedGroupView> {
    return this.sendOrPretend(input, { type: 'RollBackGroup', ...this.refOf(input), revision: input.body.revision });
  }

  @Serve(routes.listGroups)
  list(@In() input: Input<typeof routes.listGroups>): Promise<GroupList> {
    const { query } = input;
    return this.timeline.asOf(input, ({ cluster, views }) => {
      const show = (group: Group): GroupView => shownTo(input, views.group(group, query.instances));
      return longPageOf(cluster.groups.values(), query, show, this.reader.listed(query, cluster));
    });
  }

  @Serve(routes.getGroup)
  show(@In() input: Input<typeof routes.getGroup>): Promise<GroupView> {
    return this.timeline.asOf(input, ({ cluster, views }) =>
      shownTo(input, views.group(this.find(input, cluster), input.query.instances)),
    );
  }

  @Serve(routes.listRevisions)
  revisions(@In() input: Input<typeof routes.listRevisions>): RevisionList {
    const group = this.find(input);
    return {
      items: group.secrets.revisions.map((revision) => shownTo(input, revisionView(group, revision))),
      next: null,
    };
  }

  @Serve(routes.destroyGroup)
  destroy(@In() input: Input<typeof routes.destroyGroup>): Promise<GroupView> {
    return this.send(input, { type: 'DestroyGroup', ...this.refOf(input), force: input.query.force });
  }

  @ServeActions(groupActions, groupActionRoute)
  act(@In() input: Input<ReturnType<typeof groupActionRoute>>): Promise<GroupView> {
    // The table pairs each command with its body, which its type does not show.
    return this.send(input, { ...actionOf(groupActions, input), ...this.refOf(input) } as Command);
  }

  private async commitOrPretend(input: Input<typeof routes.commitGroup>): Promise<CommitView> {
    const { name, ...spec } = input.body;
    const command = { type: 'CommitGroup', ...this.refOf(input), spec } as const;
    const { cluster } = this.reader;
    const known = cluster.groups.get(input.ref)?.name ?? input.ref;
    if (name !== undefined && name.toLowerCase() !== known.toLowerCase())
      throw invalid('name', `is "${name}", and the group is "${known}"`);
    if (input.query.pretend) {
      authorizeCommand(input.request.caller, cluster, command);
      const { group, plan } = orThrow(
        prepareCommit(cluster, command, dryRunContext(input.request.caller.name, Date.now())),
      );
      return commitView(group, plan);
    }
    const { entity: group, position } = await this.commands.send('group', input, command);
    const plan =
      loggedPlan(group, position) ??
      (await this.timeline.afterCommand(position, input, (left) => planLeft(left.cluster, group)));
    return commitView(group, plan);
  }

  private async sendOrPretend(
    input: Input<typeof routes.scaleGroup> | Input<typeof routes.rollbackGroup>,
    command: Command<'ScaleGroup' | 'RollBackGroup'>,
  ): Promise<PlannedGroupView> {
    if (!input.query.pretend) {
      return this.commands.show('group', input, command, ({ entity: group, position }, { cluster, views }) =>
        Object.assign(views.group(group), { plan: loggedPlan(group, position) ?? planLeft(cluster, group) }),
      );
    }
    const { cluster } = this.reader;
    const { caller } = input.request;
    authorizeCommand(caller, cluster, command);
    const [fact] = orThrow(decide(cluster, command, dryRunContext(caller.name, Date.now()))).facts;
    const group = this.find(input);
    const plan = (fact && isFactOf('group', fact) ? fact.data.plan : undefined) ?? planLeft(cluster, group);
    return Object.assign(this.views.group(group), { plan });
  }

  private send(exchange: Exchange, command: Command): Promise<GroupView> {
    return this.commands.show('group', exchange, command, ({ entity }, { views }) => views.group(entity));
  }

  private find({ ref, query }: RefInput, cluster = this.reader.cluster): Group {
    return orThrow(findGroup(cluster, { project: this.reader.projectIn(cluster, query), group: ref }));
  }

  private refOf({ ref, query }: RefInput): GroupRef {
    return { project: this.reader.project(query), group: ref };
  }
}
