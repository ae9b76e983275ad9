// Two witnesses of who writes to an instance's disk: the disk itself, and the machine's list of processes.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { guestPids, isGuestIn } from './processes';

const SAMPLE_PERIOD_MS = 50;

/**
 * At every boot, the guest goes on filling its disk `record` with its boot id and a counter, a sector each. It looks
 * past its cache for the next empty sector, so two guests on that disk would take turns and not hide each other.
 */
export const WRITER = {
  disks: [{ name: 'record', sizeMiB: 1 }],
  userData: `#!/bin/sh
cat >/writer <<'END'
disk=/dev/disk/by-id/virtio-record
read -r boot </proc/sys/kernel/random/boot_id
sector=$(tr -d '\\0' <$disk | wc -l) count=1
while :; do
  if [ -z "$(dd if=$disk skip=$sector count=1 iflag=direct status=none)" ]; then
    echo "$boot $count" | dd of=$disk seek=$sector bs=512 conv=sync,fsync oflag=direct status=none || exit
    count=$((count + 1))
    sleep 0.3
  fi
  sector=$((sector + 1))
done
END
echo '::once:/bin/sh /writer' >>/etc/inittab
sync
sh /writer &
`,
};

/** Sectors in a row that one boot wrote. */
export type TimeRange = { boot: string; counts: number[] };

/** It takes no lock, so the guest may be running. */
export async function readRecord(disk: string, scratchFile: string): Promise<TimeRange[]> {
  await promisify(execFile)('qemu-img', ['convert', '-U', '-f', 'qcow2', '-O', 'raw', disk, scratchFile]);
  const ranges: TimeRange[] = [];
  for (const line of readFileSync(scratchFile, 'latin1').replaceAll('\0', '').split('\n').filter(Boolean)) {
    const [boot, count] = line.split(' ');
    if (ranges.at(-1)?.boot !== boot) ranges.push({ boot, counts: [] });
    ranges.at(-1)!.counts.push(Number(count));
  }
  return ranges;
}

function commandOf(pid: number): string[] {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0');
  } catch {
    return [];
  }
}

/** Keeps looking for the QEMU processes of one instance, on all the hosts below a folder. */
export class WriterSampler {
  readonly everSeen = new Set<number>();
  readonly seenTogether = new Set<string>();
  private readonly timer = setInterval(() => this.sample(), SAMPLE_PERIOD_MS);

  constructor(
    private readonly dir: string,
    private readonly instance: string,
  ) {}

  sample(): number[] {
    const found = guestPids(this.dir).filter((pid) => commandOf(pid).includes(`guest=${this.instance}`));
    for (const pid of found) this.everSeen.add(pid);
    // A scan takes time. Those that are alive after it were all alive at its end.
    const alive = found.filter((pid) => isGuestIn(this.dir, pid));
    if (alive.length > 1) this.seenTogether.add(alive.join(' and '));
    return alive;
  }

  stop(): void {
    clearInterval(this.timer);
  }
}
