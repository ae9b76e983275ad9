// A guest that writes numbered records to its disk `data`, a sector each. Once one is synced it says so on its console,
// which outlasts its QEMU.
import { eventually } from './eventually';
import { type AnyCluster, sh } from './guests';

const DISK = '/dev/disk/by-id/virtio-data';

const writerFrom = (first: number) => `
  n=${first}
  while [ ! -e /run/stop ] && echo $n | dd of=${DISK} seek=$((n - 1)) conv=sync,fsync oflag=direct status=none; do
    echo "synced $n." >/dev/console
    n=$((n + 1))
    sleep 0.05
  done
  rm /run/writing`;

/** Gives how many records these bytes of a disk have. None may be missing, or out of place. */
export function countRecords(disk: Buffer): number {
  const sectors = Array.from({ length: disk.length / 512 }, (_, index) =>
    parseInt(disk.toString('latin1', index * 512, index * 512 + 16), 10),
  );
  const count = sectors.findLastIndex((record) => record > 0) + 1;
  expect(sectors.slice(0, count).flatMap((record, index) => (record === index + 1 ? [] : index + 1))).toEqual([]);
  return count;
}

export class Journal {
  constructor(
    private readonly cluster: AnyCluster,
    private readonly instance: string,
  ) {}

  /** The number of the last record that the guest was told is safe. */
  async synced(): Promise<number> {
    const log: string = await this.cluster.api.get(`/v1/instances/${this.instance}/console-log`);
    return Number([...log.matchAll(/synced (\d+)\./g)].at(-1)?.[1] ?? 0);
  }

  /** It goes on after the last synced record, so one that was lost stays missing. */
  async start(): Promise<void> {
    await eventually(() => this.sh(`test -b ${DISK}`), 180_000);
    const writer = writerFrom((await this.synced()) + 1);
    await this.sh(`rm -f /run/stop; touch /run/writing; setsid sh -c '${writer}' </dev/null >/dev/null 2>&1 &`);
    await this.writesOn();
  }

  async stop(): Promise<void> {
    await this.sh('touch /run/stop; while [ -e /run/writing ]; do sleep 0.05; done');
  }

  /** Waits for a record that was begun after this call. */
  async writesOn(): Promise<void> {
    const before = await this.synced();
    await eventually(async () => expect(await this.synced()).toBeGreaterThan(before + 1));
  }

  private sh(script: string): Promise<string> {
    return sh(this.cluster, this.instance, script);
  }
}
