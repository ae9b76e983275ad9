import { except, FIELD_NAMES, type FieldName, fieldsWith, pick } from '#libs/instance-fields';
import { differences } from '../../basics/differences';
import { editLabels, type LabelEdits, type Merging } from '../../basics/labels';
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import type { Cluster, Context } from '../../cluster';
import { sameStateStep } from '../../entities/instance/events';
import { settledHardware } from '../../entities/instance/hardware';
import type { Instance, InstanceStatus } from '../../entities/instance/instance';
import { growthFrom } from '../../values/amounts';
import {
  forwardsOf,
  type Hints,
  type InstanceRequest,
  type InstanceSpec,
  SERVICE_LABEL,
  withoutInternalHints,
} from '../../values/instance-spec';
import { QuotaBudget } from '../tenancy/quota';
import { builtDisksOf, checkGrowth, type DiskChanges, isNeverPlaced, resizeDisks } from './change-disks';
import { originsOf } from './change-origins';
import { checkForwards, checkSpec, findPin, RESERVED_LABEL } from './create';
import { aboutInstance, busyDisks, wrongState } from './find';

/** `wantedBy` looks these up, or merges them with what the instance has. It takes any other field as it is asked for. */
const WORKED_OUT = [
  ...(['name', 'image', 'imageDigest', 'variablesDigest', 'driver', 'storage', 'nics', 'sshKeys'] as const),
  ...(['diskMiB', 'disks', 'forwards', 'host', 'hostLabels', 'labels', 'hints'] as const),
];

const TAKEN_AS_ASKED = except(FIELD_NAMES, WORKED_OUT);

const ORIGINS = new Set<string>(fieldsWith('changes', 'unbuilt'));
const PLACEMENT = fieldsWith('changes', 'no-run');

/** Forwards are the host's, and a port that was taken meanwhile must not cost a guest its memory. */
const SEEN_BY_GUEST = [...except(fieldsWith('changes', 'stopped'), ['forwards']), 'nics' as const];

/** A refusal sums these up in words, and names any other field. */
const SUMMED_UP: readonly FieldName[] = ['cores', 'memoryMiB', 'diskMiB', 'disks', 'nics', 'firmware', 'cpu'];

type Edits = Readonly<{
  labels?: LabelEdits | null;
  hostLabels?: LabelEdits | null;
  hints?: Readonly<Record<string, Hints[string] | null>> | null;
}>;

type Asked = Omit<InstanceRequest, 'name' | 'count' | keyof Edits> & Edits & DiskChanges;

export type InstanceChanges = Merging & Readonly<{ changes: Asked }>;

type Changes = Partial<InstanceSpec>;

export const changeInstance = aboutInstance<InstanceChanges>((instance, command, cluster, context) => {
  const wanted = wantedBy(cluster, instance, command, context);
  if (isRefused(wanted)) return wanted;
  const { cpu, userData = instance.secrets.userData } = command.changes;
  // To ask for the default CPU model again has it chosen anew.
  const choosesCpu = cpu === null && instance.defaultCpu !== null;
  const changes = { ...differences(instance.spec, wanted), ...(choosesCpu && { cpu }) };
  const hasNewUserData = userData !== instance.secrets.userData;
  if (Object.keys(changes).length === 0 && !hasNewUserData) return [];
  if (instance.goal === 'destroyed') return wrongState(instance, 'change', 'in any earlier state');
  const refusal =
    checkOrigins(instance, hasNewUserData ? 'userData' : Object.keys(changes).find((field) => ORIGINS.has(field))) ??
    checkPlacement(instance, changes) ??
    checkHardware(cluster, instance, changes) ??
    checkSpec({ ...changes, ...storageAfter(instance, changes) }, cluster.settings);
  if (refusal) return refusal;
  const fact = sameStateStep('instance.changed', instance, recordAfter(instance, changes), { spec: changes });
  return [hasNewUserData ? { ...fact, private: { userData } } : fact];
});

/** The request in the terms of a spec. */
function wantedBy(cluster: Cluster, instance: Instance, command: InstanceChanges, context: Context): Changes | Refused {
  const asked = command.changes;
  const origins = checkSpec({ disks: asked.disks }, cluster.settings) ?? originsOf(cluster, instance, asked, context);
  if (isRefused(origins)) return origins;
  const spec = { ...instance.spec, ...origins };
  const sizes = resizeDisks(spec, builtDisksOf(cluster, { ...instance, spec }), asked);
  if (isRefused(sizes)) return sizes;
  const edited = editsOf(spec, command);
  if (isRefused(edited)) return edited;
  const { host: hostRef = asked.hints?.targetHost } = asked;
  const pin = findPin(cluster, hostRef, !asked.host);
  if (isRefused(pin)) return pin;
  return {
    ...pick(asked, TAKEN_AS_ASKED),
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
function storageAfter({ spec, migration }: Instance, changes: Changes): Changes {
  const storage = migration?.copyTo === 'local' ? 'local' : (changes.storage ?? spec.storage);
  return { storage, ha: changes.storage ? (changes.ha ?? spec.ha) : changes.ha };
}

function recordAfter(instance: Instance, { cpu, diskMiB, disks }: Changes): Partial<InstanceStatus> {
  const { spec, builtDisks, hardware } = instance;
  return {
    ...(cpu !== undefined && { defaultCpu: null }),
    ...(disks && hardware?.version === 1 && { hardware: settledHardware(instance) }),
    ...((disks ?? diskMiB) && !builtDisks && { builtDisks: { diskMiB: spec.diskMiB, disks: spec.disks } }),
  };
}

function checkOrigins(instance: Instance, field: string | undefined): Refused | null {
  if (field === undefined) return null;
  if (isNeverPlaced(instance)) return busyDisks(instance);
  const orMigrate = field === 'storage' ? '. A migration can move its disks' : '';
  const detail = `${instance.spec.name} has been placed on a host, and was built with what it had then${orMigrate}`;
  return refuse('wrong-state', detail, field);
}

function checkPlacement(instance: Instance, changes: Changes): Refused | null {
  const { run, migration, home, spec } = instance;
  const { host, storage = spec.storage } = changes;
  // Where it runs already, a pin can come or go.
  const isPinKept = !migration && (host === null || host === run?.host);
  if (run && PLACEMENT.some((field) => field in changes && !(field === 'host' && isPinKept)))
    return wrongState(instance, 'change where it may run', 'stopped');
  return host && storage === 'local' && home !== null && home !== host
    ? refuse('conflict', `its local disks are on ${home}. A migration to ${host} takes them along`, 'host')
    : null;
}

function checkHardware(cluster: Cluster, instance: Instance, changes: Changes): Refused | null {
  const seen = SEEN_BY_GUEST.find((field) => field in changes);
  if (!seen && !changes.forwards) return null;
  const other = seen && !SUMMED_UP.includes(seen) ? seen : null;
  if (instance.run)
    return wrongState(instance, `change its ${other ?? 'size, disks, forwards, firmware or CPU'}`, 'stopped');
  if (instance.memory && seen) {
    const what = other ?? 'size, disks, firmware or CPU';
    return wrongState(instance, `change its ${what}`, 'stopped, which discards its saved memory');
  }
  const spec = { ...instance.spec, ...changes };
  return (
    checkGrowth(cluster, instance, spec) ??
    busyDisks(instance) ??
    checkForwards(cluster, spec) ??
    new QuotaBudget(cluster, instance.project).take(growthFrom(instance.spec, spec))
  );
}
