// What a running `tiny` sees of its devices.
import { eventually } from './eventually';
import { type AnyCluster, sh } from './guests';

export const qmp = async ({ api }: AnyCluster, ref: string, execute: string, args: object = {}): Promise<any> =>
  (await api.post(`/v1/instances/${ref}/monitor`, { execute, arguments: args })).return;

/** The driver of the controller that has the disk with that link in /dev/disk/by-id. */
export const controllerOf = (cluster: AnyCluster, ref: string, link: string): Promise<string> =>
  sh(
    cluster,
    ref,
    `cat $(readlink -f /sys/block/$(basename $(readlink /dev/disk/by-id/${link}))/device | sed 's|/target.*||')/scsi_host/*/proc_name`,
  );

export const nicDriverOf = (cluster: AnyCluster, ref: string): Promise<string> =>
  sh(cluster, ref, 'basename $(readlink /sys/class/net/eth0/device/driver)');

/** Its page, through its first forward. */
export async function pageOf({ api }: AnyCluster, ref: string): Promise<string> {
  const [{ hostPort }] = (await api.get(`/v1/instances/${ref}`)).forwards;
  return (await fetch(`http://127.0.0.1:${hostPort}/`)).text();
}

/** How many hours its hardware clock, or else its system's, is ahead of UTC, to the nearest six minutes. */
export async function hoursAheadOf(cluster: AnyCluster, ref: string, clock: 'hardware' | 'system'): Promise<number> {
  const seconds = await sh(cluster, ref, clock === 'hardware' ? 'cat /sys/class/rtc/rtc0/since_epoch' : 'date +%s');
  return Math.round((Number(seconds) - Date.now() / 1000) / 360) / 10 + 0;
}

/** Has QEMU put the pointer at `x`, of 32767, and gives the position that the device of that name reports. */
export async function pointAt(cluster: AnyCluster, ref: string, name: string, x: number): Promise<number> {
  const folder = await eventually(() =>
    sh(cluster, ref, `dirname $(grep -l '${name}' /sys/class/input/event*/device/name)`),
  );
  const device = `/dev/input/${folder.split('/').at(-2)}`;
  await sh(cluster, ref, `exec 3<${device}; cat <&3 >/run/pointer 2>/dev/null &`);
  return eventually(async () => {
    // The kernel passes on only what has changed.
    for (const value of [0, x]) {
      await qmp(cluster, ref, 'input-send-event', { events: [{ type: 'abs', data: { axis: 'x', value } }] });
    }
    const events = Buffer.from(await sh(cluster, ref, 'base64 /run/pointer'), 'base64');
    const positions = Array.from({ length: Math.floor(events.length / 24) }, (_, index) => events.subarray(index * 24))
      .filter((event) => event.readUInt16LE(16) === 3 && event.readUInt16LE(18) === 0)
      .map((event) => event.readInt32LE(20));
    expect(positions).not.toEqual([]);
    return Math.max(...positions);
  });
}
