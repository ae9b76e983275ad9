import { Controller } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { type DiffList, isoTime, readTime, routes, type StoryList, type StoryStepView } from '#libs/contract';
import {
  type ClusterEvent,
  DEFAULT_PROJECT,
  type Instance,
  isName,
  backgroundScopeOf,
  type Setting,
  storyOf,
  type StoryStep,
  streamOf,
} from '#libs/domain';
import { lastDestroyed, readBackground, readCompanions } from '#libs/event-log';
import { DEFAULT_LIMIT } from '../http/paging';
import { ApiProblem, invalid } from '../http/problems';
import { In, type Input, Serve } from '../http/serve';
import { type RefInput, withPostgresTimeout, ClusterReader } from '../shared/cluster-reader';
import { Timeline } from '../shared/timeline';
import { Views } from '../shared/views';
import { candidatesOf, differencesOf } from './diff';

function stepView({ event, text, cause }: StoryStep): StoryStepView {
  const { position, actor } = cause?.event ?? event;
  return {
    position: event.position,
    time: isoTime(event.at),
    type: `drover.${event.type}`,
    actor: event.actor,
    state: event.data.state,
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
    const { after = 0, limit = DEFAULT_LIMIT } = input.query;
    const instance = await this.latestNamed(input);
    const { id, name, state, reason, reasonCode } = this.views.instance(instance);
    const stream = streamOf('instance', id);
    const events = await this.reader.events({ after, upTo: instance.position, limit, stream });
    const items = storyOf(events, await this.settingOf(instance, events)).map(stepView);
    const last = events.at(-1)?.position ?? instance.position;
    return { id, name, state, reason, reasonCode, items, next: last < instance.position ? last : null };
  }

  private async latestNamed(input: RefInput): Promise<Instance> {
    const project = this.reader.recordedProject(input.query);
    try {
      return await this.reader.recordedInstance(input);
    } catch (error) {
      if (!(error instanceof ApiProblem && error.code === 'not-found' && isName(input.ref))) throw error;
      const upTo = this.reader.endOf(project, this.reader.cluster.position);
      const [destroyed] = await this.reader.projected(upTo, (sql) => lastDestroyed(sql, project.name, input.ref, upTo));
      if (!destroyed || !this.reader.belongedTo(project, destroyed.serial)) throw error;
      return destroyed;
    }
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
