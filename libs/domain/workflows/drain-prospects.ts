// What a drain can do with each instance on its host. Thousands may wait for months, so no host is looked at here: what
// an instance asks of its next host is worked out once, and `Vacancies` knows whether any has that.
import type { Vacancies, Want } from '#libs/placement';
import type { Cluster } from '../cluster';
import { isRefused, type Refused } from '../decision';
import { Disruptions } from '../group/disruption';
import { groupOf } from '../group/find';
import type { Drain, Host } from '../host/host';
import { isHeard } from '../instance/hosted';
import type { Instance, Run } from '../instance/instance';
import { vacanciesOf } from '../instance/vacancies';
import { failedTargets } from '../migration/outcome';
import { demandToLeave, whyNowhereElse } from '../migration/plan';

/** A drain gives up on an instance after this many of its migrations have failed. */
const MAX_FAILURES = 3;

/** One that is `spared` is not stopped either. */
export type Prospect = Readonly<{ is: 'busy' | 'movable' } | { is: 'blocked'; obstacle: string | Want; spared?: true }>;

/** Beside a change to the host or to what is on it, what could let a drain go on. */
export type Hopes = Readonly<{ wants: Set<Want>; groups: Set<string> }>;

const BUSY: Prospect = { is: 'busy' };
const MOVABLE: Prospect = { is: 'movable' };
const blockedBy = (obstacle: string | Want): Prospect => ({ is: 'blocked', obstacle });

type Wish = Readonly<{ source: Host; networks: number; want: Want | Refused }>;

type Memory = { readonly wishes: WeakMap<Instance, Wish>; revision?: number; disruptions?: Disruptions };

const memories = new WeakMap<Cluster, Memory>();

/** Serves one look at one host. */
export class Prospects {
  readonly hopes: Hopes = { wants: new Set(), groups: new Set() };
  private readonly vacancies: Vacancies;
  private readonly wishes: Memory['wishes'];
  private readonly disruptions: Disruptions;
  private roomIsComing: boolean | undefined;

  constructor(
    private readonly cluster: Cluster,
    private readonly host: Host,
    private readonly drain: Drain,
  ) {
    const memory: Memory = memories.get(cluster) ?? { wishes: new WeakMap() };
    const revision = cluster.instances.revision + cluster.hosts.revision + cluster.groups.revision;
    this.vacancies = vacanciesOf(cluster);
    this.wishes = memory.wishes;
    this.disruptions = (memory.revision === revision && memory.disruptions) || new Disruptions(cluster);
    memories.set(cluster, Object.assign(memory, { revision, disruptions: this.disruptions }));
  }

  of(instance: Instance): Prospect {
    const prospect = this.wayOutOf(instance);
    if (prospect.is === 'busy' || (prospect.is === 'blocked' && !this.drain.stop)) return prospect;
    const objection = this.disruptions.objectionTo(prospect.is === 'movable' ? 'migrate' : 'stop', instance);
    const group = objection && groupOf(this.cluster, instance);
    if (!objection || !group) return prospect;
    this.hopes.groups.add(group.id);
    return objection.willPass ? BUSY : { is: 'blocked', obstacle: objection.reason, spared: true };
  }

  describe(obstacle: string | Want): string {
    return typeof obstacle === 'string' ? obstacle : whyNowhereElse(this.vacancies, obstacle, this.host);
  }

  private wayOutOf(instance: Instance): Prospect {
    const { run, state, reason } = instance;
    if (!run) return BUSY;
    if (state === 'orphaned' || this.host.liveness !== 'up') return blockedBy(reason ?? state);
    if (state === 'paused') return blockedBy('it is paused, and only a running instance can migrate');
    if (state !== 'running' || instance.job) return BUSY;
    if (this.isGivenUp(run)) return blockedBy(`${run.setback ?? 'its migrations failed'}; drain again to retry`);
    const want = this.wantOf(instance);
    if (isRefused(want)) return blockedBy(want.refusal.detail);
    if (this.vacancies.hasRoomFor(want)) return MOVABLE;
    this.hopes.wants.add(want);
    return this.isRoomComing() ? BUSY : blockedBy(want);
  }

  private isGivenUp(run: Run): boolean {
    const failures = failedTargets(run, this.drain.since).length;
    return failures >= MAX_FAILURES || (failures > 0 && run.evacuations?.cancelled === true);
  }

  private wantOf(instance: Instance): Want | Refused {
    const { cluster, host: source } = this;
    const networks = cluster.networks.revision;
    const known = this.wishes.get(instance);
    if (known?.source === source && known.networks === networks) return known.want;
    const demand = demandToLeave(cluster, instance, source);
    const want = isRefused(demand) ? demand : this.vacancies.wantOf(demand);
    this.wishes.set(instance, { source, networks, want });
    return want;
  }

  /** The target of a failed migration holds its room for a moment more. */
  private isRoomComing(): boolean {
    const { cluster } = this;
    return (this.roomIsComing ??= [...cluster.instances.on(this.host.name).instances.values()].some(({ remnants }) =>
      remnants.some(({ host }) => isHeard(cluster, host)),
    ));
  }
}
