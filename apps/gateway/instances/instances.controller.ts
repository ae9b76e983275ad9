import { Controller } from '@nestjs/common';
import {
  DEFAULT_WAIT_SECONDS,
  type Explanation,
  HEADERS,
  instanceActionRoute,
  instanceActions,
  type InstanceList,
  type InstanceListQuery,
  type InstanceView,
  type InventoryView,
  routes,
} from '#libs/contract';
import {
  type Command,
  etagOf,
  explainMigration,
  explainPlacement,
  findHost,
  type Instance,
  type InstanceRef,
} from '#libs/domain';
import { parsePair } from '#libs/notation';
import { DEFAULT_LIMIT, longPageOf } from '../http/paging';
import { ApiProblem, invalid, orThrow } from '../http/problems';
import { actionOf, changesOf, type Exchange, hangUpSignal, In, type Input, Serve, ServeActions } from '../http/serve';
import { JobWaits } from '../jobs/job-waits';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { type ClusterAsOf, Timeline } from '../shared/timeline';
import { Views } from '../shared/views';
import { InstanceWaits } from './instance-waits';
import { inventoryView } from './inventory.view';

@Controller()
export class InstancesController {
  constructor(
    private readonly commands: Commands,
    private readonly jobs: JobWaits,
    private readonly reader: ClusterReader,
    private readonly timeline: Timeline,
    private readonly views: Views,
    private readonly waits: InstanceWaits,
  ) {}

  @Serve(routes.createInstance)
  async create(@In() input: Input<typeof routes.createInstance>): Promise<InstanceView | InstanceList> {
    const project = this.reader.project(input.query);
    const command = { type: 'CreateInstances', project, request: input.body } as const;
    const answer = await this.commands.send('instance', input, command);
    if (input.body.count === undefined) return this.commands.showInstance(input, answer);
    return { items: await this.commands.showInstances(input, answer), next: null };
  }

  @Serve(routes.listInstances)
  list(@In() input: Input<typeof routes.listInstances>): Promise<InstanceList> {
    return this.timeline.asOf(input, (then) => this.page(then, input.query));
  }

  @Serve(routes.getInventory)
  inventory(@In() input: Input<typeof routes.getInventory>): Promise<InventoryView> {
    const { query } = input;
    return this.timeline.asOf(input, ({ cluster }) => {
      const project = query.project === undefined ? undefined : this.reader.projectIn(cluster, query);
      return inventoryView(cluster, project, query.since);
    });
  }

  @Serve(routes.getInstance)
  async show(@In() input: Input<typeof routes.getInstance>): Promise<InstanceView> {
    const { wait, timeout = DEFAULT_WAIT_SECONDS } = input.query;
    if (wait && input.query.at !== undefined) throw invalid('wait', 'the past does not change');
    if (!wait)
      return this.timeline.asOf(input, async ({ cluster, views }) =>
        views.instance(await this.reader.recordedInstance(input, cluster)),
      );
    const found = await this.reader.recordedInstance(input);
    const isThere = ({ state }: Instance): boolean => wait.includes(state);
    const instance = await this.waits.until(found, isThere, timeout * 1000, hangUpSignal(input));
    input.reply.header(HEADERS.etag, etagOf(this.reader.cluster, instance));
    return this.views.instance(instance);
  }

  @Serve(routes.explainInstance)
  async explain(@In() input: Input<typeof routes.explainInstance>): Promise<Explanation> {
    const explain = input.query.migration ? explainMigration : explainPlacement;
    return { hosts: explain(this.reader.cluster, await this.reader.instance(input)) };
  }

  @Serve(routes.changeInstance)
  change(@In() input: Input<typeof routes.changeInstance>): Promise<InstanceView> {
    return this.send(input, { type: 'ChangeInstance', ...this.reader.instanceRef(input), ...changesOf(input) });
  }

  @Serve(routes.destroyInstance)
  destroy(@In() input: Input<typeof routes.destroyInstance>): Promise<InstanceView> {
    const purging = input.query.purge ? { purge: true } : {};
    return this.send(input, { type: 'DestroyInstance', ...this.reader.instanceRef(input), ...purging });
  }

  @Serve(routes.renameInstance)
  rename(@In() input: Input<typeof routes.renameInstance>): Promise<InstanceView> {
    return this.send(input, { type: 'RenameInstance', ...this.reader.instanceRef(input), name: input.body.name });
  }

  @Serve(routes.cloneInstance)
  clone(@In() input: Input<typeof routes.cloneInstance>): Promise<InstanceView> {
    const { name, snapshot } = input.body;
    return this.send(input, { type: 'CloneInstance', ...this.reader.instanceRef(input), name, snapshot });
  }

  @ServeActions(instanceActions, instanceActionRoute)
  act(@In() input: Input<ReturnType<typeof instanceActionRoute>>): Promise<InstanceView> {
    return this.send(input, { ...actionOf(instanceActions, input), ...this.reader.instanceRef(input) });
  }

  private async page({ cluster, views }: ClusterAsOf, query: InstanceListQuery): Promise<InstanceList> {
    const { state, after = 0, limit = DEFAULT_LIMIT } = query;
    const owner = query.allProjects ? undefined : this.reader.recordedProject(query, cluster);
    const isListed = this.reader.listed(query, cluster);
    const host = query.host === undefined ? undefined : orThrow(findHost(cluster, query.host, 'host')).name;
    const groupById = cluster.groups.get(query.group ?? '');
    const group =
      query.group === undefined ? undefined : groupById && isListed(groupById) ? groupById.name : query.group;
    const wanted = (query.label ?? []).map(parsePair);
    const labels = wanted.map(([key, value]) => ({ [key]: value }));
    const filter = { labels, group, after, limit: limit + 1, upTo: cluster.position };
    const candidates =
      state === 'destroyed' ? await this.reader.destroyedInstances(owner, filter) : cluster.instances.values();
    const matches = (instance: Instance): boolean =>
      (state === 'destroyed' || isListed(instance)) &&
      (state === undefined || instance.state === state) &&
      (host === undefined || instance.run?.host === host) &&
      (group === undefined || instance.member?.group.toLowerCase() === group.toLowerCase()) &&
      wanted.every(([key, value]) => instance.spec.labels[key] === value);
    return longPageOf(candidates, query, (instance) => views.instance(instance), matches);
  }

  private async send(exchange: Exchange, command: Command & InstanceRef): Promise<InstanceView> {
    try {
      const answer = await this.commands.send('instance', exchange, command);
      // A move may take hours, so its answer names the job. Any other is waited for.
      const outcome = command.type === 'MigrateInstance' ? answer : await this.jobs.after('instance', answer, exchange);
      return await this.commands.showInstance(exchange, outcome);
    } catch (error) {
      // The manager forgets an instance once it is destroyed. The log does not.
      const ended = error instanceof ApiProblem && error.code === 'not-found' && (await this.reader.destroyed(command));
      if (!ended) throw error;
      if (command.type === 'DestroyInstance') return this.views.instance(ended);
      throw new ApiProblem('wrong-state', `${ended.spec.name} is destroyed`);
    }
  }
}
