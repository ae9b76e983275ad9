import assert from 'node:assert';
import type { HardwareOffer, Labels } from '#libs/placement';
import { type Fact, firstStamp, type Logged, nextStamp, type Stamp, streamOf } from '../../basics/entity';

/** The version of the agent protocol that this release speaks. */
export const PROTOCOL = 1;

/** What the operator says of a host. */
export type HostOptions = Readonly<{
  roles: readonly string[];
  cpuPool: string | null;
  labels: Labels;
  /** The projects that it is reserved for, or null if it takes any. */
  projects: readonly string[] | null;
}>;

/** A pool as one host sees it. */
export type PoolSpace = Readonly<{
  name: string;
  totalMiB: number;
  freeMiB: number;
  fault?: string;
  folderId?: string;
}>;

/** What a host says of itself. */
export type HostProfile = Readonly<{
  protocol: number;
  version: string;
  cores: number;
  memoryMiB: number;
  coreRatio: number;
  arch: string;
  drivers: readonly string[];
  features: readonly string[];
  /** Why `fencing` is not among them, if the host says. */
  fencingFault: string | null;
  /** Why it cannot use its shared storage just now. */
  storageFault?: string;
  /** Its machine is going down, or has gone down so. The next agent's report takes this away. */
  shuttingDown?: true;
  /** Where its guests' forwarded ports listen. */
  forwardAddress?: string;
  /** Hosts with the same one listen on one address of one machine, so a port that one takes is gone for all. */
  portSpace?: string;
  bridges: readonly string[];
  accelerator: string | null;
  /** An agent without it builds only hardware of version 1. */
  hardware?: HardwareOffer;
  /** Null where it sets no limit. */
  diskFreeMiB: number | null;
  sharedFreeMiB: number | null;
  /** An agent of 0.1.0 does not say. Nor does a simulated one, which has every pool. */
  pools?: readonly PoolSpace[];
  /** Where other hosts fetch disks from it, once it has had any to offer. */
  offersAt?: Readonly<{ address: string; port: number }>;
}>;

/** `since` is where in the log it began, `total` how many instances the host had then, and `instances` their ids. */
export type Drain = Readonly<{
  stop: boolean;
  since: number;
  total: number;
  instances: readonly string[];
  done: boolean;
}>;

/** What shows that a host's runs have ended. Its lease lapsing, or its surrender, says so of the leased ones alone. */
export type FenceProof = 'lease' | 'surrender' | 'power-off' | 'operator';

export type Invitation = Readonly<{ hash: string; expiresAt: number }>;

export type Host = Stamp &
  HostOptions &
  Readonly<{
    name: string;
    liveness: 'new' | 'up' | 'down' | 'fenced';
    /** Counts the times that it has come up. */
    epoch: number;
    /** When it last went down. */
    downAt: number | null;
    /** Where in the log it was last fenced. */
    fencedIn: number | null;
    /** The log has lost events, and it has yet to say what it really runs. */
    awaited: boolean;
    /** Where in the log an agent last joined as it, or 0. */
    joinedIn: number;
    /** The public key of the NATS login that it got then. */
    natsKey: string | null;
    cordoned: boolean;
    drain: Drain | null;
    removed: boolean;
    profile: HostProfile | null;
    /** Disks that it has been told to delete, and has not yet. */
    purge: readonly string[];
    secrets: Readonly<{ invitation: Invitation | null; tokenHash: string | null }>;
  }>;

type Of<Type extends string, Data = unknown, Private = never> = Fact<Type, Readonly<{ name: string }> & Data, Private>;

export type HostFact =
  | Of<'host.registered', HostOptions, Invitation>
  | Of<'host.invited', unknown, Invitation>
  | Of<'host.uninvited'>
  | Of<'host.joined', Readonly<{ natsKey: string }>, Readonly<{ tokenHash: string }>>
  | Of<'host.changed', Partial<HostOptions>>
  | Of<'host.cordoned' | 'host.uncordoned' | 'host.drained' | 'host.removed' | 'host.awaited' | 'host.recovered'>
  | Of<'host.draining', Omit<Drain, 'done'>>
  | Of<'host.up', Readonly<{ epoch: number; profile: HostProfile }>>
  | Of<'host.described', Readonly<{ profile: HostProfile }>>
  | Of<'host.down', Readonly<{ epoch: number }>>
  | Of<'host.fenced', Readonly<{ epoch: number; by: FenceProof }>>
  | Of<'host.purging' | 'host.purged', Readonly<{ disks: readonly string[] }>>;

export const HOST_EVENTS = {
  'host.registered': 'A host was registered',
  'host.invited': 'A host was given a new join token',
  'host.uninvited': 'The log has lost events, so its join token is void',
  'host.joined': 'An agent used the join token',
  'host.changed': 'Roles, labels, the CPU pool or the projects that it is reserved for changed',
  'host.cordoned': 'A host takes no new instances',
  'host.uncordoned': 'A host takes new instances again',
  'host.draining': 'A host is cordoned, and its instances are to move away',
  'host.drained': 'They all have',
  'host.up': 'A host was heard, after being new or silent',
  'host.described': 'A host reported another size, version or features, or that it is shutting down',
  'host.down': 'A host fell silent',
  'host.fenced': 'The guests that a silent host ran under its lease, or all its guests, are known to have stopped',
  'host.awaited': 'After a restore, a host has yet to say what it runs',
  'host.recovered': 'It has, and the log agrees with it',
  'host.purging': 'A host was told to delete disks',
  'host.purged': 'A host has deleted disks',
  'host.removed': 'A host was removed',
};

const NEWLY_REGISTERED = {
  liveness: 'new',
  epoch: 0,
  downAt: null,
  fencedIn: null,
  awaited: false,
  joinedIn: 0,
  natsKey: null,
  cordoned: false,
  drain: null,
  removed: false,
  profile: null,
  purge: [],
} as const;

export function evolveHost(host: Host | undefined, event: HostFact & Logged): Host {
  if (event.type === 'host.registered') {
    const secrets = { invitation: event.private ?? null, tokenHash: null };
    return { ...firstStamp(event), ...event.data, ...NEWLY_REGISTERED, secrets };
  }
  assert(host, `${event.stream}: ${event.type} came before host.registered`);
  return { ...host, ...nextStamp(event), ...changesOf(host, event) };
}

function changesOf(host: Host, event: Exclude<HostFact, { type: 'host.registered' }> & Logged): Partial<Host> {
  switch (event.type) {
    case 'host.invited':
      return { secrets: { ...host.secrets, invitation: event.private ?? null } };
    case 'host.uninvited':
      return { secrets: { ...host.secrets, invitation: null } };
    case 'host.joined':
      return {
        joinedIn: event.position,
        natsKey: event.data.natsKey,
        secrets: { invitation: null, tokenHash: event.private?.tokenHash ?? null },
      };
    case 'host.changed':
    case 'host.described':
      return event.data;
    case 'host.cordoned':
      return { cordoned: true };
    case 'host.uncordoned':
      return { cordoned: false, drain: null };
    case 'host.draining': {
      const { stop, since, total, instances } = event.data;
      return { cordoned: true, drain: { stop, since, total, instances, done: false } };
    }
    case 'host.drained':
      return { drain: host.drain && { ...host.drain, done: true } };
    case 'host.up':
      return { ...event.data, liveness: 'up' };
    case 'host.down':
      return { liveness: 'down', downAt: event.at };
    case 'host.fenced':
      return { liveness: 'fenced', fencedIn: event.position };
    case 'host.purging':
      return { purge: [...host.purge, ...event.data.disks] };
    case 'host.purged': {
      const purged = new Set(event.data.disks);
      return { purge: host.purge.filter((disk) => !purged.has(disk)) };
    }
    case 'host.awaited':
    case 'host.recovered':
      return { awaited: event.type === 'host.awaited' };
    case 'host.removed':
      return { removed: true };
  }
}

/** What it can be given new work for. Its leases do not depend on this. */
export const usableFeatures = ({ features, storageFault }: HostProfile): readonly string[] =>
  storageFault === undefined ? features : features.filter((feature) => feature !== 'shared-storage');

export const isShuttingDown = ({ profile }: Host): boolean => profile?.shuttingDown === true;

export const takesNoInstances = (host: Host): boolean => host.cordoned || isShuttingDown(host);

export const hostStream = ({ id }: Host): string => streamOf('host', id);

/** The events that say no more than the host's name. */
type BareType = `host.${'uninvited' | 'cordoned' | 'uncordoned' | 'drained' | 'removed' | 'awaited' | 'recovered'}`;

export function hostFact(type: BareType, host: Host): HostFact {
  return { type, stream: hostStream(host), data: { name: host.name } };
}
