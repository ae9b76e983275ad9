import { z } from 'zod';
import type { Monitor } from '../monitor';

const childrenSchema = z.array(z.object({ name: z.string() }));

/** Whether QEMU has a device, or an object, with this id. */
export async function hasChild(monitor: Monitor, kind: 'device' | 'object', id: string): Promise<boolean> {
  const path = kind === 'device' ? '/machine/peripheral' : '/objects';
  return childrenSchema.parse(await monitor.call('qom-list', { path })).some(({ name }) => name === id);
}
