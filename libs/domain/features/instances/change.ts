import { except, FIELD_NAMES, fieldsWith, pick } from '#libs/instance-fields';
import { without } from '../../basics/dictionary';
import { differences } from '../../basics/differences';
import { editLabels, type LabelEdits, type Merging } from '../../basics/labels';
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import type { Cluster, ClusterFact, Context } from '../../cluster';
import { appliedSpecOf } from '../../entities/instance/applied';
import { instanceAfter, sameStateStep } from '../../entities/instance/events';
import type { Instance, InstanceStatus } from '../../entities/instance/instance';
import type { Volume } from '../../entities/volume/volume';
import {
  forwardsOf,
  type Hints,
  type InstanceRequest,
  type InstanceSpec,
  SERVICE_LABEL,
  withoutInternalHints,
} from '../../values/instance-spec';
import { checkFirmware } from '../../values/machine-defaults';
import { LOCAL_POOL } from '../../values/stored-file';
import { beginStep } from '../live/steps';
import { diskHostOf, isAllShared, isNeverPlaced } from '../volumes/disks';
import { beginGrowth, type DiskChanges, liveGrowthOf, resizeDisks } from './change-disks';
import { checkHardware, hardwareAfter, raisedLimits, retriedRun } from './change-hardware';
import { changedNics, type NicChanges } from './change-nics';
import { originsOf } from './change-origins';
import { checkLimits, checkNames, checkSpec, findPin, RESERVED_LABEL } from './create';
import { aboutInstance, busyDisks, wrongState } from './find';

/** `wantedBy` looks these up, or merges them with what the instance has. It takes any other field as it is asked for. */
const WORKED_OUT = [
  ...([
    'name',
    'image',
    'imageDigest',
    'variablesDigest',
    'tpmDigest',
    'driver',
    'storage',
    'nics',
    'sshKeys',
  ] as const),
  ...(['diskMiB', 'disks', 'cdroms', 'forwards', 'host', 'hostLabels', 'labels', 'hints'] as const),
];

const TAKEN_AS_ASKED = except(FIELD_NAMES, WORKED_OUT);

const ORIGINS = new Set<string>(fieldsWith('changes', 'unbuilt'));
const PLACEMENT = fieldsWith('changes', 'no-run');

type Edits = Readonly<{
  labels?: LabelEdits | null;
  hostLabels?: LabelEdits | null;
  hints?: Readonly<Record<string, Hints[string] | null>> | null;
}>;

type Asked = Omit<InstanceRequest, 'name' | 'count' | keyof Edits> & Edits & DiskChanges & NicChanges;

export type InstanceChanges = Merging & Readonly<{ changes: Asked }>;

type Changes = Partial<InstanceSpec>;

/** `about` is the volume that was asked to grow, if that is how the change was asked for. */
export function change(
  instance: Instance,
  command: InstanceChanges,
  cluster: Cluster,
  context: Context,
  about?: Volume,
): ClusterFact[] | Refused {
  const wanted = wantedBy(cluster, instance, command, context);
  if (isRefused(wanted)) return wanted;
  const { cpu, userData = instance.secrets.userData } = command.changes;
  // To ask for the default CPU model again has it chosen anew.
  const choosesCpu = cpu === null && instance.defaultCpu !== null;
  const all = { ...differences(instance.spec, wanted), ...(choosesCpu && { cpu }) };
  const resized = { ...instance.spec, ...pick(all, ['diskMiB', 'disks']) };
  const growsLive = liveGrowthOf(cluster, instance, resized).length > 0;
  const changes = growsLive ? without(without(all, 'diskMiB'), 'disks') : all;
  const growth = growsLive ? beginGrowth(cluster, instance, resized, context, about) : [];
  if (isRefused(growth)) return growth;
  const hasNewUserData = userData !== instance.secrets.userData;
  const run = retriedRun(instance, wanted);
  if (Object.keys(changes).length === 0 && !hasNewUserData && !run) return growth;
  if (instance.goal === 'destroyed') return wrongState(instance, 'change', 'in any earlier state');
  const status = {
    ...recordAfter(instance, changes, context.now),
    ...hardwareAfter(cluster, instance, changes),
    ...(run && { run }),
  };
  const fact = sameStateStep('instance.changed', instance, status, { spec: changes });
  const after = instanceAfter(instance, fact);
  const refusal =
    checkOrigins(
      cluster,
      instance,
      hasNewUserData ? 'userData' : Object.keys(changes).find((field) => ORIGINS.has(field)),
    ) ??
    checkPlacement(cluster, instance, changes) ??
    checkFirmware({ ...instance.spec, ...changes }) ??
    checkSpec(cluster, { ...changes, ...storageAfter(cluster, instance, changes) }) ??
    checkLimits(after.spec) ??
    checkHardware(cluster, instance, after, changes);
  if (refusal) return refusal;
  const begun = growth.length === 0 ? beginStep(cluster, after) : null;
  return [...growth, hasNewUserData ? { ...fact, private: { userData } } : fact, ...(begun ? [begun] : [])];
}

export const changeInstance = aboutInstance<InstanceChanges>(change);

/** Its guest learns the new name at its next boot. Its volumes follow. */
export const renameInstance = aboutInstance<Readonly<{ name: string }>>((instance, { name }, cluster) => {
  const { project, spec, member, goal } = instance;
  if (name === spec.name) return [];
  if (goal === 'destroyed') return wrongState(instance, 'be renamed', 'in any earlier state');
  if (member && cluster.groups.named(member.group, project).length > 0)
    return refuse('conflict', `${spec.name} is named by its group ${member.group}`);
  const refusal = name.toLowerCase() === spec.name.toLowerCase() ? null : checkNames(cluster, project, [name]);
  const fact = sameStateStep('instance.changed', instance, {}, { spec: { name }, from: spec.name });
  return refusal ?? [fact];
});

/** The request in the terms of a spec. */
function wantedBy(cluster: Cluster, instance: Instance, command: InstanceChanges, context: Context): Changes | Refused {
  const asked = command.changes;
  const origins = checkSpec(cluster, { disks: asked.disks }) ?? originsOf(cluster, instance, asked, context);
  if (isRefused(origins)) return origins;
  const spec = { ...instance.spec, ...origins };
  const sizes = resizeDisks(cluster, instance, spec, asked);
  if (isRefused(sizes)) return sizes;
  const nics = changedNics(cluster, instance, asked, context);
  if (nics && isRefused(nics)) return nics;
  const edited = editsOf(spec, command);
  if (isRefused(edited)) return edited;
  const { host: hostRef = asked.hints?.targetHost } = asked;
  const pin = findPin(cluster, hostRef, !asked.host);
  if (isRefused(pin)) return pin;
  return {
    ...pick(asked, TAKEN_AS_ASKED),
    ...raisedLimits(spec, asked),
    nics,
    forwards: asked.forwards && forwardsOf(asked.forwards),
    host: hostRef === undefined ? undefined : pin.host,
    ...origins,
    ...sizes,
    ...edited,
  };
}

function editsOf(spec: InstanceSpec, { changes: asked, merge }: InstanceChanges): Changes | Refused {
  const service = spec.labels[SERVICE_LABEL];
  if ((asked.labels?.[SERVICE_LABEL] ?? service) !== service) return refuse('invalid', RESERVED_LABEL, 'labels');
  const own = editLabels(spec.labels, asked.labels, { merge });
  if (isRefused(own)) return own;
  const ofHost = editLabels(spec.hostLabels, asked.hostLabels, { merge }, 'hostLabels');
  if (isRefused(ofHost)) return ofHost;
  const hints = editLabels(spec.hints, asked.hints, { merge }, 'hints');
  if (isRefused(hints)) return hints;
  return {
    labels: { ...own.labels, ...(service !== undefined && { [SERVICE_LABEL]: service }) },
    hostLabels: ofHost.labels,
    hints: withoutInternalHints(hints.labels),
  };
}

/** `ha` needs disks that are shared now, and will still be after a migration. */
function storageAfter(cluster: Cluster, instance: Instance, changes: Changes): Changes {
  const { spec } = instance;
  const storage = changes.storage ?? (changes.ha && !isAllShared(cluster, instance) ? LOCAL_POOL : spec.storage);
  return { storage, ha: changes.storage ? (changes.ha ?? spec.ha) : changes.ha };
}

function recordAfter(instance: Instance, { cpu, snapshotSchedule }: Changes, now: number): Partial<InstanceStatus> {
  // A guest that has its default model keeps it on record, so that a change can be called off.
  const hasDefault = (instance.run ?? instance.memory) !== null && appliedSpecOf(instance).cpu === null;
  const choosesAnew = cpu !== undefined && !(hasDefault && cpu !== instance.spec.cpu);
  return { ...(choosesAnew && { defaultCpu: null }), ...(snapshotSchedule && { scheduledAt: now }) };
}

function checkOrigins(cluster: Cluster, instance: Instance, field: string | undefined): Refused | null {
  if (field === undefined) return null;
  if (isNeverPlaced(cluster, instance)) return busyDisks(cluster, instance);
  const orMigrate = field === 'storage' ? '. A migration can move its disks' : '';
  const detail = `${instance.spec.name} has been placed on a host, and was built with what it had then${orMigrate}`;
  return refuse('wrong-state', detail, field);
}

function checkPlacement(cluster: Cluster, instance: Instance, changes: Changes): Refused | null {
  const { run, migration } = instance;
  const { host } = changes;
  const home = diskHostOf(cluster, instance);
  // Where it runs already, a pin can come or go.
  const isPinKept = !migration && (host === null || host === run?.host);
  if (run && PLACEMENT.some((field) => field in changes && !(field === 'host' && isPinKept)))
    return wrongState(instance, 'change where it may run', 'stopped');
  return host && home !== null && home !== host
    ? refuse('conflict', `its local disks are on ${home}. A migration to ${host} takes them along`, 'host')
    : null;
}
