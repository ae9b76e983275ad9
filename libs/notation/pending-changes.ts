import type { PendingChangeView } from '#libs/contract';
import { mebibytes } from './phrases';

function itemOf(item: unknown): string {
  if (typeof item !== 'object' || item === null) return typeof item === 'string' ? item : 'empty';
  const part = (key: string): string => String(Reflect.get(item, key) ?? 'any');
  return 'mac' in item
    ? `${part('mac')} on ${part('network')}`
    : `${part('hostPort')}:${part('guestPort')}/${part('protocol')}`;
}

function valueOf(field: string, value: unknown): string {
  if (Array.isArray(value)) return value.map(itemOf).join(', ') || 'none';
  if (typeof value === 'number') return field.endsWith('MiB') ? mebibytes(value) : String(value);
  if (typeof value === 'boolean') return value ? 'on' : 'off';
  return typeof value === 'string' ? value : 'the default';
}

/** It is empty if just their order differs. */
function editsOf(applied: readonly unknown[], wanted: readonly unknown[]): string {
  const [had, gets] = [applied.map(itemOf), wanted.map(itemOf)];
  return [
    ...gets.filter((item) => !had.includes(item)).map((item) => `add ${item}`),
    ...had.filter((item) => !gets.includes(item)).map((item) => `remove ${item}`),
  ].join(', ');
}

/** Such as `memory from 2 GiB to 1 GiB`, or `NICs (add 52:54:00:12:34:56 on lan)`. */
export function changeOf({ field, applied, wanted }: PendingChangeView): string {
  const words = field.replace(/MiB$/, '').replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
  const name = words.replace(/^nic/, 'NIC');
  const isWiring = field === 'nics' || field === 'forwards';
  const edits = isWiring && Array.isArray(applied) && Array.isArray(wanted) ? editsOf(applied, wanted) : '';
  return edits ? `${name} (${edits})` : `${name} from ${valueOf(field, applied)} to ${valueOf(field, wanted)}`;
}

type Changing = Readonly<{ pendingChanges?: readonly PendingChangeView[] }>;

/** A gateway of 0.1.0 knows of none. */
export const pendingIn = ({ pendingChanges = [] }: Changing): readonly PendingChangeView[] => pendingChanges;

export const pendingChangesOf = (instance: Changing): string[] =>
  pendingIn(instance).map((change) => `${changeOf(change)}: ${change.reason}`);
