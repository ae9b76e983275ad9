import type { PendingChangeView } from '#libs/contract';
import { mebibytes } from './phrases';

function itemOf(item: unknown): string {
  if (typeof item !== 'object' || item === null) return typeof item === 'string' ? item : 'empty';
  const part = (key: string): string => String(Reflect.get(item, key) ?? 'any');
  return 'mac' in item ? `${part('mac')} on ${part('network')}` : `${part('hostPort')}:${part('guestPort')}/${part('protocol')}`;
}

function valueOf(field: string, value: unknown): string {
  if (Array.isArray(value)) return value.map(itemOf).join(' + ') || 'none';
  if (typeof value === 'number') return field.endsWith('MiB') ? mebibytes(value) : String(value);
  if (typeof value === 'boolean') return value ? 'on' : 'off';
  return typeof value === 'string' ? value : 'the default';
}

/** Such as `memory from 2 GiB to 1 GiB`. */
export function changeOf({ field, applied, wanted }: PendingChangeView): string {
  const words = field.replace(/MiB$/, '').replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
  return `${words.replace(/^nic/, 'NIC')} from ${valueOf(field, applied)} to ${valueOf(field, wanted)}`;
}

/** A gateway of 0.1.0 knows of none. */
export const pendingChangesOf = ({ pendingChanges = [] }: { pendingChanges?: readonly PendingChangeView[] }): string[] =>
  pendingChanges.map((change) => `${changeOf(change)}: ${change.reason}`);
