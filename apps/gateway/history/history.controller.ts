import { Controller } from '@nestjs/common';
import { Platform } from '#libs/bus';
import {
  type DiffList,
  isoTime,
  readTime,
  routes,
  type StoryList,
  type StoryStepView,
  type VolumeStoryList,
} from '#libs/contract';
import {
  type ClusterEvent,
  DEFAULT_PROJECT,
  type Instance,
  isEventOf,
  isRefused,
  findVolume,
  relativesOf,
  type Entities,
  type Owner,
  type Volume,
  volumeStoryOf,
  backgroundScopeOf,
  type Setting,
  storyOf,
  type StoryStep,
  streamOf,
} from '#libs/domain';
import { lastDestroyed, readBackground, readCompanions, readVolumeCompanions } from '#libs/event-log';
import { DEFAULT_LIMIT } from '../http/paging';
import { ApiProblem, invalid, orThrow } from '../http/problems';
import { In, type Input, Serve } from '../http/serve';
import { type RefInput, withPostgresTimeout, ClusterReader } from '../shared/cluster-reader';
import { Timeline } from '../shared/timeline';
import { Views } from '../shared/views';
import { volumeStateOf } from '../volumes/volume.view';
import { candidatesOf, differencesOf } from './diff';

/** What has a story. */
type Told = 'instance' | 'volume';

function stepView({ event, text, cause }: StoryStep<Told>): Omit<StoryStepView, 'state'> {
  const { position, actor } = cause?.event ?? event;
  return {
    position: event.position,
    time: isoTime(event.at),
    type: `drover.${event.type}`,
    actor: event.actor,
    host: event.data.host,
    text,
    cause: cause && { text: cause.text, position, actor },
  };
}

@Controller()
export class HistoryController {
  constructor(
    private readonly platform: Platform,
    private readonly reader: ClusterReader,
    private readonly timeline: Timeline,
    private readonly views: Views,
  ) {}

  @Serve(routes.diff)
  async diff(@In() input: Input<typeof routes.diff>): Promise<DiffList> {
    const { query } = input;
    const now = this.platform.now();
    const areTimes = [query.from, query.to ?? 'now'].every((text) => readTime(text, now) !== undefined);
    const from = await this.timeline.find(query.from, 'from', now);
    const to = await this.timeline.find(query.to ?? 'now', 'to', now);
    if (from.at.position > to.at.position || (areTimes && from.at.time > to.at.time))
      throw invalid('from', 'is later than to');
    // The earlier is made from the later, at the cost of what differs.
    const later = await this.timeline.clusterAt(to.head, input);
    const earlier = await this.timeline.clusterAt(from.head, input);
    const [named] = later.cluster.projects.matching(query.project ?? DEFAULT_PROJECT);
    const project = named ?? this.reader.recordedProject(query, earlier.cluster);
    const isShown = (each: Instance): boolean =>
      query.allProjects === true || (each.project === project.name && this.reader.belongedTo(project, each.serial));
    const candidates = candidatesOf(earlier, later, isShown, input.request.caller.role === 'admin');
    return { from: from.at, to: to.at, ...(await differencesOf(candidates, query)) };
  }

  @Serve(routes.instanceStory)
  async story(@In() input: Input<typeof routes.instanceStory>): Promise<StoryList> {
    const instance = await this.latestNamed(input);
    const { id, name, state, reason, reasonCode, pendingChanges } = this.views.instance(instance);
    const { events, next } = await this.eventsOf('instance', instance, input.query);
    const items = storyOf(events, await this.settingOf(instance, events)).map((step) => ({
      ...stepView(step),
      state: step.event.data.state,
    }));
    return { id, name, state, reason, reasonCode, pendingChanges, items, next };
  }

  @Serve(routes.volumeStory)
  async volumeStory(@In() input: Input<typeof routes.volumeStory>): Promise<VolumeStoryList> {
    const volume = await this.latestVolume(input);
    const { id, name, trash, removed } = volume;
    const page = await this.eventsOf('volume', volume, input.query);
    const events = page.events.filter((event) => isEventOf('volume', event));
    const [earlier] = await this.reader.entitiesAt('volume', [id], Math.min(input.query.after ?? 0, volume.position));
    const positions = events.map(({ position }) => position);
    const companions = await withPostgresTimeout(
      readVolumeCompanions(this.platform.database, relativesOf(events, earlier), positions),
    );
    const { cluster } = this.reader;
    const holders = { job: cluster.jobs.onVolume(id)?.id ?? null, trash: removed ? null : trash };
    const items = volumeStoryOf(events, earlier, companions).map(stepView);
    return { id, name, state: volumeStateOf(cluster, volume), ...holders, items, next: page.next };
  }

  private async eventsOf(
    kind: Told,
    { id, position }: Entities[Told],
    { after = 0, limit = DEFAULT_LIMIT }: Readonly<{ after?: number; limit?: number }>,
  ): Promise<Readonly<{ events: ClusterEvent[]; next: number | null }>> {
    const events = await this.reader.events({ after, upTo: position, limit, stream: streamOf(kind, id) });
    const last = events.at(-1)?.position ?? position;
    return { events, next: last < position ? last : null };
  }

  private async latestNamed(input: RefInput): Promise<Instance> {
    const project = this.reader.recordedProject(input.query);
    try {
      return await this.reader.recordedInstance(input);
    } catch (error) {
      if (!(error instanceof ApiProblem && error.code === 'not-found')) throw error;
      const destroyed = await this.lastDestroyed('instance', project, input.ref);
      if (!destroyed) throw error;
      return destroyed;
    }
  }

  /** One that is in use, or else in the trash, or else deleted. */
  private async latestVolume({ ref, query }: RefInput): Promise<Volume> {
    const { cluster } = this.reader;
    const project = this.reader.recordedProject(query);
    const live = findVolume(cluster, { project: this.reader.projectIn(cluster, query), volume: ref });
    if (!isRefused(live) || live.refusal.code !== 'not-found') return orThrow(live);
    const isOwn = (volume: Volume): boolean =>
      volume.project === project.name && this.reader.belongedTo(project, volume.serial);
    const withId = /^[\w-]+$/.test(ref) ? await this.reader.entitiesAt('volume', [ref], cluster.position) : [];
    const trashed = [...cluster.trash.values()].flatMap(({ id }) => cluster.volumes.inTrash(id));
    const named = trashed.filter(({ name }) => name.toLowerCase() === ref.toLowerCase());
    return (
      [...named, ...withId].findLast(isOwn) ??
      (await this.lastDestroyed('volume', project, ref)) ??
      orThrow<Volume>(live)
    );
  }

  private async lastDestroyed<K extends Told>(kind: K, project: Owner, name: string): Promise<Entities[K] | undefined> {
    if (!/^[\w.-]+$/.test(name)) return undefined;
    const upTo = this.reader.endOf(project, this.reader.cluster.position);
    const [destroyed] = await this.reader.projected(upTo, (sql) => lastDestroyed(sql, kind, project.name, name, upTo));
    return destroyed && this.reader.belongedTo(project, destroyed.serial) ? destroyed : undefined;
  }

  private async settingOf(instance: Instance, events: readonly ClusterEvent[]): Promise<Setting> {
    const positions = events.map(({ position }) => position);
    const companions = await withPostgresTimeout(readCompanions(this.platform.database, instance, positions));
    const scope = backgroundScopeOf(instance, events);
    if (scope.hosts.length === 0 && scope.group === null) return { companions, background: [] };
    const background = await this.reader.projected(instance.position, (sql) => readBackground(sql, instance, scope));
    return { companions, background };
  }
}
