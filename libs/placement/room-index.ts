// Says whether any host fits a demand, and why none does, for those who ask again and again. A demand that fitted
// nowhere is tried only against the hosts that have changed since.
import { findKindMisfits, findMisfits, fits } from './filters';
import { describeMisfits, summarizeVerdicts, type Verdict } from './misfit';
import { freeShare } from './ranking';
import type { Demand, Needs, Room } from './room';

/** A demand, and what was last found out about it. Only the `RoomIndex` that made it reads the rest. */
export type Want = {
  readonly demand: Demand;
  found?: Readonly<{ version: number; host: string | null }>;
  explained?: Readonly<{ version: number; except: string | undefined; text: string }>;
};

/** How the hosts stand to one kind of need, however full they are. */
type Survey = {
  readonly suitable: readonly string[];
  readonly refusals: string;
  emptiest?: Readonly<{ version: number; room: Room | undefined }>;
};

/** Up to this many hosts, a reason has every obstacle of each. */
const FEW_HOSTS = 16;

/** Wants are shared only to save work, so they may be forgotten. */
const MAX_WANTS = 50_000;

export class RoomIndex {
  private readonly byName = new Map<string, Room>();
  private readonly wants = new Map<string, Want>();
  private readonly surveys = new Map<string, Survey>();
  /** Every project that a host has been reserved for. All the others are alike, and share their surveys. */
  private readonly reserved = new Set<string>();
  /** The hosts of the latest changes, oldest first. */
  private changed: string[] = [];
  private changes = 0;

  get rooms(): ReadonlyMap<string, Room> {
    return this.byName;
  }

  /** While it stays the same, so does every answer. */
  get version(): number {
    return this.changes;
  }

  /** Adds or replaces the host of that name, or removes it if it has no `room`. */
  set(host: string, room: Room | undefined): void {
    this.surveys.clear();
    for (const project of room?.projects ?? []) this.reserved.add(project);
    if (room) this.byName.set(host, room);
    else this.byName.delete(host);
    this.noteChange(host);
  }

  /** For a host that differs only in what is on it. */
  refill(room: Room): void {
    this.byName.set(room.name, room);
    this.noteChange(room.name);
  }

  wantOf(demand: Demand): Want {
    const key = JSON.stringify(demand);
    const known = this.wants.get(key);
    if (known) return known;
    if (this.wants.size === MAX_WANTS) this.wants.clear();
    const want = { demand };
    this.wants.set(key, want);
    return want;
  }

  hasRoomFor(want: Want): boolean {
    if (want.found?.version !== this.changes) want.found = { version: this.changes, host: this.search(want) };
    return want.found.host !== null;
  }

  /** What the hosts say to a want that fits nowhere. `except` is a host that is not worth naming. */
  explain(want: Want, except?: string): string {
    const isFew = this.byName.size <= FEW_HOSTS;
    const { demand, explained } = want;
    if (explained?.version === this.changes && (!isFew || explained.except === except)) return explained.text;
    const text = isFew ? this.explainEach(demand, except) : this.summarize(demand);
    want.explained = { version: this.changes, except, text };
    return text;
  }

  private noteChange(host: string): void {
    this.changes += 1;
    // Beyond this, it is no slower to ask every host.
    if (this.changed.push(host) > 2 * this.byName.size) this.changed = this.changed.slice(this.byName.size + 1);
  }

  private search({ demand, found }: Want): string | null {
    const takesIt = (host: string): boolean => {
      const room = this.byName.get(host);
      return !!room && fits(room, demand);
    };
    if (found?.host && takesIt(found.host)) return found.host;
    const missed = found?.host === null ? this.changes - found.version : Infinity;
    if (missed <= this.changed.length) return this.changed.slice(-missed).find(takesIt) ?? null;
    for (const room of this.byName.values()) if (fits(room, demand)) return room.name;
    return null;
  }

  private explainEach(demand: Demand, except: string | undefined): string {
    const rooms = [...this.byName.values()].filter(({ name }) => name !== except);
    return summarizeVerdicts(rooms.map((room) => ({ host: room.name, misfits: findMisfits(room, demand) })));
  }

  /** The obstacles of the host that comes nearest, and why the hosts of the wrong kind are no use. */
  private summarize(demand: Demand): string {
    const verdictOf = (room: Room): string => describeMisfits(findMisfits(room, demand));
    const required = demand.pinnedTo ?? demand.disksOn;
    if (required !== null) {
      const room = this.byName.get(required);
      const tie = demand.pinnedTo === null ? 'has its local disks' : 'it is pinned to';
      return `${required}, which ${tie}: ${room ? verdictOf(room) : 'no longer a host'}`;
    }
    const survey = this.surveyOf(demand.needs);
    const nearest = this.emptiestOf(survey);
    const { length } = survey.suitable;
    const among = length > 1 ? ` (the emptiest of ${length} that lack the room)` : '';
    return [nearest && `${nearest.name}${among}: ${verdictOf(nearest)}`, survey.refusals].filter(Boolean).join('; ');
  }

  private surveyOf(own: Needs): Survey {
    const needs = this.reserved.has(own.project) ? own : { ...own, project: '' };
    const key = JSON.stringify(needs);
    const known = this.surveys.get(key);
    if (known) return known;
    const [suitable, refusals]: [string[], Verdict[]] = [[], []];
    for (const room of this.byName.values()) {
      const misfits = findKindMisfits(room, needs);
      if (misfits.length === 0) suitable.push(room.name);
      else refusals.push({ host: room.name, misfits });
    }
    const survey = { suitable, refusals: summarizeVerdicts(refusals) };
    this.surveys.set(key, survey);
    return survey;
  }

  private emptiestOf(survey: Survey): Room | undefined {
    if (survey.emptiest?.version === this.changes) return survey.emptiest.room;
    let emptiest: Room | undefined;
    for (const name of survey.suitable) {
      const room = this.byName.get(name);
      if (room && (!emptiest || freeShare(room) > freeShare(emptiest))) emptiest = room;
    }
    survey.emptiest = { version: this.changes, room: emptiest };
    return emptiest;
  }
}
