// A unit's record is what its hooks have been told. Its next hook follows from that and from what is true now.
import assert from 'node:assert';
import { type Fact, firstStamp, type Logged, nextStamp, type Stamp, streamOf } from '../../basics/entity';
import type { EntityKind } from '../../basics/kind';
import { IndexedRegistry } from '../../basics/registry';
import { type PortRange, RECORDS_KEPT, type Workload } from '../../values/hook-report';
import type { Ranges } from './ranges';
import { type Knowledge, knowledgeAfter, type KnowledgeChange, type SeenUnit } from './seen-units';

export const UNIT_STATES = ['pending', 'installed', 'started', 'stopped', 'error', 'removed'] as const;

/** What a hook is for. Once it has succeeded, or been skipped, the unit has been told that. */
export type DueHook = Readonly<
  | { kind: 'install' | 'start' | 'upgrade-charm' | 'stop' }
  | { kind: 'config-changed'; version: number }
  | { kind: 'joined' | 'changed' | 'departed'; relation: string; endpoint: string; remote: string; sighting: SeenUnit }
  | { kind: 'broken'; relation: string; endpoint: string }
>;

/** `heldFor` is the debugging session that it waits for. `series` numbers the remote units of a series that `duty` begins. */
export type Hook = Readonly<{ id: string; duty: DueHook; heldFor: string | null; series?: Ranges }>;

/** `output` is a blob. `error` is null if it succeeded. */
export type HookRecord = Readonly<{
  hook: string;
  remote: string | null;
  at: number;
  error: string | null;
  output: string | null;
}>;

export type UnitStatus = Readonly<{
  /** The ids of its service, and of the charm whose files it has or is getting. */
  service: string;
  charm: string;
  number: number;
  /** As they were when it was added. */
  constraints: string;
  instance: string | null;
  /** Where it goes once it has been unassigned. */
  nextInstance: string | null;
  /** Why it has no instance, if no operator asked for that. */
  evicted: string | null;
  /** The name of a subordinate's principal. */
  container: string | null;
  goal: 'running' | 'unassigned' | 'removed' | 'abandoned';
  phase: 'pending' | 'installed' | 'started' | 'stopped';
  owesUpgrade: boolean;
  /** `config-changed` is due while `configSeen` is not the service's version plus `nudges`. */
  configSeen: number;
  nudges: number;
  hook: Hook | null;
  failure: Readonly<{ duty: DueHook; error: string }> | null;
  retry: DueHook | null;
  privateAddress: string | null;
  publicAddress: string | null;
  ports: readonly PortRange[];
  workload: Workload | null;
  applicationVersion: string | null;
  /** It ends unless it is renewed. `renewedAfter` is a position in the log. */
  debug: Readonly<{ session: string; user: string; hooks: readonly string[]; renewedAfter: number }> | null;
}>;

/** A unit as a decider knows it, which may be before it is in the log. */
export type UnitState = UnitStatus &
  Knowledge &
  Readonly<{
    id: string;
    name: string;
    project: string;
    /** Its latest hooks that printed something or failed. */
    records: readonly HookRecord[];
    /** The ids of those that it has left, where its data may still be. */
    formerInstances: readonly string[];
  }>;

export type Unit = Stamp & UnitState & Readonly<{ removed: boolean }>;

const UNIT_EVENTS = {
  'unit.added': 'A unit was added',
  'unit.assigned': 'It was given an instance',
  'unit.addressed': 'Its addresses changed',
  'unit.related': 'It entered a relation',
  'unit.unrelated': 'It left a relation with no hook',
  'unit.upgraded': 'It was in error, and was forced to take another charm',
  'unit.hook-begun': 'A hook, or a series of hooks, is to run in its guest',
  'unit.hook-succeeded': 'It exited 0, and what it set holds',
  'unit.hook-failed': 'It failed or was cut off, and the unit is in error',
  'unit.resolved': 'The hook is to be run again, or was skipped',
  'unit.debugging': 'An operator began or renewed a session that holds hooks',
  'unit.debugged': 'That ended',
  'unit.unassigning': 'It is to leave its instance',
  'unit.unassigned': 'It has no instance',
  'unit.removing': 'It is to leave its relations, and stop',
  'unit.removed': 'It has ended for good',
} as const;

/** The long fields change by a little at a time. `earlierRecords` are of a series' hooks before its last. */
export type UnitChange = Partial<UnitStatus> &
  KnowledgeChange &
  Readonly<{ record?: HookRecord; earlierRecords?: readonly HookRecord[] }>;

type EventDetails = Readonly<{
  hook?: string;
  remote?: string;
  /** How many hooks of its series succeeded before this one. */
  earlierHooks?: number;
  error?: string;
  retry?: boolean;
  instance?: string | null;
  privateAddress?: string;
  publicAddress?: string;
  ports?: readonly string[];
}>;

export type UnitFact = Fact<
  keyof typeof UNIT_EVENTS,
  EventDetails & Readonly<{ name: string; project: string; state: (typeof UNIT_STATES)[number]; status: UnitChange }>
>;

/** How it stands in a guest that has yet to hear of it. */
export const UNINSTALLED = {
  phase: 'pending',
  owesUpgrade: false,
  configSeen: -1,
  nudges: 0,
  hook: null,
  failure: null,
  retry: null,
  privateAddress: null,
  publicAddress: null,
  ports: [],
  workload: null,
  applicationVersion: null,
} as const satisfies Partial<UnitStatus>;

const BLANK: UnitStatus = {
  service: '',
  charm: '',
  number: 0,
  constraints: '',
  instance: null,
  nextInstance: null,
  evicted: null,
  container: null,
  goal: 'running',
  debug: null,
  ...UNINSTALLED,
};

const NO_PAST = { sightings: {}, summaries: {}, records: [], formerInstances: [] } as const;

const unitStream = ({ id }: Pick<Unit, 'id'>): string => streamOf('unit', id);

export const unitStateOf = ({ failure, phase }: Pick<UnitStatus, 'failure' | 'phase'>): UnitFact['data']['state'] =>
  failure ? 'error' : phase;

export const isHeld = ({ hook, debug }: UnitState): boolean => !!debug && hook?.heldFor === debug.session;

export const hookNameOf = (due: DueHook): string =>
  'endpoint' in due ? `${due.endpoint}-relation-${due.kind}` : due.kind;

export function unitFact(
  type: UnitFact['type'],
  unit: UnitState,
  status: UnitChange = {},
  details: EventDetails = {},
): UnitFact {
  const { failure = unit.failure, phase = unit.phase } = status;
  const state = type === 'unit.removed' ? 'removed' : unitStateOf({ failure, phase });
  return {
    type,
    stream: unitStream(unit),
    data: { name: unit.name, project: unit.project, state, ...details, status },
  };
}

export function added(
  id: string,
  service: Readonly<{ id: string; name: string; project: string; charm: string }>,
  own: Pick<UnitStatus, 'number' | 'constraints' | 'instance' | 'container'>,
): UnitFact {
  const status = { ...BLANK, ...own, service: service.id, charm: service.charm };
  const unit = { id, name: `${service.name}/${own.number}`, project: service.project, ...NO_PAST, ...status };
  return unitFact('unit.added', unit, status, { instance: own.instance });
}

export function unitAfter<U extends UnitState>(unit: U, { data }: UnitFact): U {
  const { saw, summarized, record, earlierRecords = [], ...status } = data.status;
  const added = record ? [...earlierRecords, record] : earlierRecords;
  const records = added.length > 0 ? [...unit.records, ...added].slice(-RECORDS_KEPT) : unit.records;
  const left = status.instance === null ? unit.instance : null;
  const formerInstances = left === null ? unit.formerInstances : [...unit.formerInstances, left];
  return { ...unit, ...status, ...knowledgeAfter(unit, { saw, summarized }), records, formerInstances };
}

function evolveUnit(unit: Unit | undefined, event: UnitFact & Logged): Unit {
  const { name, project } = event.data;
  assert(unit ?? event.type === 'unit.added', `${event.stream}: ${event.type} came before unit.added`);
  const before = unit ?? { ...firstStamp(event), ...BLANK, ...NO_PAST, name, project, removed: false };
  return Object.assign(unitAfter(before, event), nextStamp(event), { removed: event.type === 'unit.removed' });
}

/** Units are also listed by service, and by instance. */
export const UNIT_KIND: EntityKind<Unit, UnitFact, IndexedRegistry<Unit>> = {
  events: UNIT_EVENTS,
  evolve: evolveUnit,
  newRegistry: () =>
    new IndexedRegistry(
      (unit) => unit,
      ({ service, instance }) => (instance === null ? [service] : [service, instance]),
    ),
};
