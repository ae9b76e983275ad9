import { z } from 'zod';
import type { EventView } from '#libs/contract';
import { messageOf } from '#libs/runtime';
import { Audit } from '../audit';
import type { Ledger } from './load';

const instanceData = z.object({ name: z.string(), state: z.string() });

/** What the public events show to have gone wrong, given what the callers were told. */
export function faultsIn(
  events: readonly EventView[],
  { created, destroyed }: Pick<Ledger, 'created' | 'destroyed'>,
  hostSize: Readonly<{ cores: number; memoryMiB: number }>,
): string[] {
  const faults: string[] = [];
  const audit = new Audit(hostSize);
  const [idsByName, states] = [new Map<string, string[]>(), new Map<string, string>()];
  for (const event of events) {
    const { type, subject } = event;
    if (type === 'drover.host.fenced') faults.push(`${subject} was fenced at position ${event.id}`);
    if (!type.startsWith('drover.instance.')) continue;
    const [id, { name, state }] = [subject.slice('instance/'.length), instanceData.parse(event.data)];
    states.set(id, state);
    if (type === 'drover.instance.created') idsByName.set(name, [...(idsByName.get(name) ?? []), id]);
    try {
      audit.take(event);
    } catch (error) {
      faults.push(messageOf(error));
    }
  }
  for (const [name, ids] of idsByName) if (ids.length > 1) faults.push(`${name} was created ${ids.length} times`);
  for (const [name, id] of created)
    if (!idsByName.get(name)?.includes(id)) faults.push(`the creation of ${name} is lost`);
  for (const id of destroyed)
    if (!states.get(id)?.startsWith('destroy')) faults.push(`the destruction of ${id} is lost`);
  return faults;
}
