import { HostMonitor, SlotReader } from '#libs/control';
import * as slotReader from '../../control/agent/slot-reader';
import * as manager from '../../control/manager/decide-batch';
import { Leases } from '../../control/monitor/fencing/leases';
import * as orders from '../../control/monitor/orders/orders';
import * as commands from '../../domain/commands/commands';
import * as purge from '../../domain/features/disks/purge';
import * as members from '../../domain/features/groups/create-members';
import * as retire from '../../domain/features/groups/retire';
import * as roster from '../../domain/features/groups/roster';
import * as begin from '../../domain/features/recovery/begin';
import * as nextHook from '../../domain/features/services/units/next-hook';
import * as hook from '../../domain/features/services/units/hook';
import * as loss from '../../domain/features/failover/lose-host';
import * as filters from '../../placement/filters';
import { feed, replace, type Rule, testWithoutEach } from './sabotage.testing';

const RUNS_TWICE = /^promise 2: .* executes on/;

/** Takes a rule out only while a manager decides one type of command, so that the proposers keep it. */
const inManager = (type: commands.CommandType, takeOut: () => () => void) =>
  replace(commands, 'decide', (decide) => (cluster: unknown, command: commands.Command, context: unknown) => {
    const putBack = command.type === type ? takeOut() : undefined;
    try {
      return decide(cluster, command, context);
    } finally {
      putBack?.();
    }
  });

const RULES: Record<string, Rule> = {
  'the lease wait': {
    takeOut: () => replace(Leases.prototype, 'lapsedAt', () => (_host: string, markedAt: number) => markedAt),
    complaint: RUNS_TWICE,
    faults: ['island'],
  },
  'the mark': {
    takeOut: () => feed(SlotReader.prototype, 'judge', (read, terms) => [read && { ...read, mark: 0 }, terms]),
    complaint: RUNS_TWICE,
    faults: ['partition'],
  },
  'the epoch check': {
    takeOut: () => inManager('ConcludeFence', () => feed(loss, 'isLostIn', (host) => [host, host.epoch])),
    complaint: RUNS_TWICE,
    faults: ['flapping', 'staleFence'],
    from: 22,
  },
  'the confirmed grant': {
    takeOut: () => feed(HostMonitor.prototype, 'confirmed', () => [true]),
    complaint: RUNS_TWICE,
    faults: ['island'],
    from: 48,
  },
  "the manager's recheck of room": {
    takeOut: () => inManager('PlaceInstance', () => replace(filters, 'fits', () => () => true)),
    complaint: /^promise 2: .* overfull/,
    faults: ['storm'],
  },
  "the pulse's word that the agent is away": {
    takeOut: () => replace(slotReader, 'isAgentAlive', () => () => true),
    complaint: /^promise 3: .* died/,
    faults: ['crash'],
  },
  'the renewal from the slot': {
    takeOut: () => feed(SlotReader.prototype, 'judge', (_read, terms) => [null, terms]),
    complaint: /^promise 3: .* died/,
    faults: ['natsAway'],
  },
  'the end of the wait': {
    takeOut: () => replace(Leases.prototype, 'lapsedAt', () => () => Infinity),
    complaint: /^promise 4: .* runs nowhere/,
    faults: [],
    from: 19,
  },
  "the hold on a migration's target": {
    takeOut: () =>
      replace(orders, 'ordersFor', (ordersFor) => (...args: unknown[]) => {
        const all = ordersFor(...args);
        return { ...all, runs: all.runs.map((run: object) => ({ ...run, hold: undefined })) };
      }),
    complaint: RUNS_TWICE,
    faults: ['storm'],
  },
  'the refusal of older orders': {
    takeOut: () => replace(begin, 'isOlder', () => () => false),
    complaint: RUNS_TWICE,
    faults: ['storm'],
    from: 104,
  },
  "a host's word on its epoch, after a restore": {
    takeOut: () =>
      feed(HostMonitor.prototype, 'hear', (host, heartbeat, ...rest) => [
        host,
        'minEpoch' in heartbeat ? { ...heartbeat, minEpoch: 0 } : heartbeat,
        ...rest,
      ]),
    complaint: /^a restore killed/,
    groups: false,
    services: false,
    backups: false,
    restore: true,
    from: 44,
  },
  'the memory of keys': {
    takeOut: () =>
      feed(manager, 'decideBatch', (cluster, batch, inputs) => [cluster, batch, { ...inputs, pastAnswers: new Map() }]),
    complaint: /^promise 1/,
    faults: ['storm'],
  },
  purges: {
    takeOut: () => replace(purge, 'purgesFor', () => () => []),
    complaint: /^promise 4: .* belongs to nothing/,
    faults: [],
  },
  "the wait for a new member's health": {
    takeOut: () => replace(roster, 'isHealthy', () => () => true),
    complaint: /^groups: .* was retired, which leaves/,
    faults: [],
    groups: true,
  },
  "a member's drain": {
    takeOut: () =>
      feed(retire, 'retire', (cluster, group, member, context) => [
        cluster,
        group,
        { ...member, healthPolicy: null },
        context,
      ]),
    complaint: /^groups: .* before its drain/,
    faults: [],
    groups: true,
  },
  'the inheritance of extra disks': {
    takeOut: () => replace(members.MemberFactory.prototype, 'inheritanceOf', () => () => ({})),
    complaint: /^groups: .* extra disk/,
    faults: [],
    groups: true,
  },
  "the check of a hook's exit status": {
    takeOut: () =>
      feed(hook, 'hookEnded', (cluster, instance, report, context) => [
        cluster,
        instance,
        { ...report, error: null },
        context,
      ]),
    complaint: /^hooks: .* its guest says otherwise/,
    faults: [],
    services: true,
  },
  'the changed hook that follows joined': {
    takeOut: () =>
      feed(nextHook, 'changeAfter', (unit, done) => [
        unit,
        done.kind === 'joined' ? { ...done, sighting: { ...done.sighting, version: 0 } } : done,
      ]),
    complaint: /^hooks: .* before changed for/,
    faults: [],
    services: true,
  },
};

testWithoutEach(RULES);
