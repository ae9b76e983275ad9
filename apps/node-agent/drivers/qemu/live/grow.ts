// Gives a guest that runs more cores or memory. QEMU is asked what it has, so each is safe to repeat.
import { z } from 'zod';
import type { RunSpec } from '#libs/control';
import { CommandRefused } from '../../../system/json-socket';
import type { GuestDisks } from '../disks/guest-disks';
import { coreDevice, dimmDevice, dimmMemory, dimmsOf } from '../hardware/size';
import type { Monitor } from '../monitor';
import { hasChild } from './devices';

const socketsSchema = z.array(z.object({ type: z.string(), 'qom-path': z.string().optional() })).nonempty();

/** Cores are added in order, so their count says which are there. */
export async function presentCores(monitor: Monitor): Promise<{ driver: string; count: number }> {
  const places = socketsSchema.parse(await monitor.call('query-hotpluggable-cpus'));
  return { driver: places[0]?.type ?? '', count: places.filter((place) => place['qom-path'] !== undefined).length };
}

export async function addCores({ qemu: { monitor } }: GuestDisks, after: RunSpec): Promise<void> {
  const { driver, count } = await presentCores(monitor);
  for (let core = count; core < after.cores; core++) await monitor.call('device_add', coreDevice(driver, core));
}

export async function addMemory({ qemu: { monitor } }: GuestDisks, after: RunSpec): Promise<void> {
  for (const [slot, sizeMiB] of dimmsOf(after).entries()) {
    const [device, memory] = [dimmDevice(slot), dimmMemory(slot, sizeMiB)];
    if (await hasChild(monitor, 'device', device.id)) continue;
    if (!(await hasChild(monitor, 'object', memory.id))) await monitor.call('object-add', memory);
    await monitor.call('device_add', device).catch(async (error: unknown) => {
      // QEMU would send even memory that no device has, and no target would know it.
      if (error instanceof CommandRefused) await monitor.call('object-del', { id: memory.id });
      throw error;
    });
  }
}
