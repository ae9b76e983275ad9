import { fits, suits } from './filters';
import { Ranking } from './ranking';
import type { Demand, Needs, Room, Strategy } from './room';
import type { SiblingCount } from './siblings';

/** Wishes, which give way when they cannot be met. */
export type Preference = Readonly<{
  strategy: Strategy;
  prefer: string | null;
  avoid: readonly string[];
  siblingsOn?: SiblingCount;
}>;

/** Every change to a host updates each ranking, so the least recently used are dropped past this many. */
const MAX_RANKINGS = 32;

/** All hosts, indexed so that choosing one does not look at each. It keeps a ranking for each kind of need in use. */
export class Fleet {
  private readonly rooms = new Map<string, Room>();
  /** Every project that a host has been reserved for. All the others are alike, and share their rankings. */
  private readonly reserved = new Set<string>();
  private readonly rankings = new Map<string, Readonly<{ needs: Needs; ranking: Ranking }>>();
  /** A run of instances that are alike asks for the same one. */
  private latest: Readonly<{ own: Needs; strategy: Strategy; isReserved: boolean; ranking: Ranking }> | undefined;

  /** Adds or replaces the host of that name, or removes it if it has no `room`. */
  set(host: string, room: Room | undefined): void {
    if (room) this.rooms.set(host, room);
    else this.rooms.delete(host);
    for (const project of room?.projects ?? []) this.reserved.add(project);
    for (const { needs, ranking } of this.rankings.values()) {
      ranking.remove(host);
      if (room && suits(room, needs)) ranking.add(room);
    }
  }

  choose(demand: Demand, { strategy, prefer, avoid, siblingsOn }: Preference): Room | undefined {
    const required = demand.pinnedTo ?? demand.disksOn;
    if (required !== null) return this.ifFitting(required, demand);
    const preferred = prefer === null || avoid.includes(prefer) ? undefined : this.ifFitting(prefer, demand);
    if (preferred) return preferred;
    const ranking = this.rankingFor(demand.needs, strategy);
    return (
      ranking.best(demand, avoid, siblingsOn) ?? (avoid.length > 0 ? ranking.best(demand, [], siblingsOn) : undefined)
    );
  }

  private ifFitting(host: string, demand: Demand): Room | undefined {
    const room = this.rooms.get(host);
    return room && fits(room, demand) ? room : undefined;
  }

  private rankingFor(own: Needs, strategy: Strategy): Ranking {
    const isReserved = this.reserved.has(own.project);
    const { latest } = this;
    if (latest?.own === own && latest.strategy === strategy && latest.isReserved === isReserved) return latest.ranking;
    const needs = isReserved ? own : { ...own, project: '' };
    const key = JSON.stringify([strategy, needs]);
    const entry = this.rankings.get(key) ?? { needs, ranking: this.rank(needs, strategy) };
    this.rankings.delete(key);
    this.rankings.set(key, entry);
    const [oldest] = this.rankings.keys();
    if (oldest !== undefined && this.rankings.size > MAX_RANKINGS) this.rankings.delete(oldest);
    this.latest = { own, strategy, isReserved, ranking: entry.ranking };
    return entry.ranking;
  }

  private rank(needs: Needs, strategy: Strategy): Ranking {
    const ranking = new Ranking(strategy);
    for (const room of this.rooms.values()) if (suits(room, needs)) ranking.add(room);
    return ranking;
  }
}
