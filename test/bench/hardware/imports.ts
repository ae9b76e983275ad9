// `drover instance import`, from the start of the command to its end, in turn with a bare qemu-img on the same file.
import { createReadStream } from 'node:fs';
import { open, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { finished } from 'node:stream/promises';
import { routes } from '#libs/contract';
import { runProgram } from '#libs/runtime';
import { type BenchCluster, runDrover, withCluster } from '../cluster';
import { timedMs } from '../disks/jobs';
import { median, seconds } from '../report';
import { until } from '../until';

const ROUNDS = 3;
const MIB = 2 ** 20;
const DISK_MIB = 2048;
const STRIPE_MIB = 32;

const qemuImg = (...args: string[]): Promise<string> => runProgram('qemu-img', args, { timeoutMs: 600_000 });

const OVF = `<Envelope xmlns="http://schemas.dmtf.org/ovf/envelope/1" xmlns:ovf="http://schemas.dmtf.org/ovf/envelope/1"
 xmlns:rasd="http://schemas.dmtf.org/wbem/wscim/1/cim-schema/2/CIM_ResourceAllocationSettingData">
<References><File ovf:id="f" ovf:href="disk.vmdk"/></References>
<DiskSection><Disk ovf:diskId="d" ovf:fileRef="f" ovf:capacity="${DISK_MIB * MIB}"/></DiskSection>
<VirtualSystem ovf:id="bench"><VirtualHardwareSection><Item><rasd:InstanceID>1</rasd:InstanceID>
<rasd:HostResource>ovf:/disk/d</rasd:HostResource><rasd:ResourceType>17</rasd:ResourceType></Item>
</VirtualHardwareSection></VirtualSystem></Envelope>`;

/** Half of it is holes. The rest is a program, which packs about as well as a system's disk does. */
async function makeRaw(path: string): Promise<void> {
  const [raw, stripe] = [await open(path, 'w'), (await readFile(process.execPath)).subarray(0, STRIPE_MIB * MIB)];
  for (let atMiB = 0; atMiB < DISK_MIB; atMiB += 2 * STRIPE_MIB) await raw.write(stripe, 0, stripe.length, atMiB * MIB);
  await raw.write(Buffer.alloc(512).fill('55aa', 510, 512, 'hex'), 0, 512, 0);
  await raw.truncate(DISK_MIB * MIB);
  await raw.close();
}

/** `disk` is what the bare tool is given, so it is spared unpacking the OVA. */
type Sample = Readonly<{ file: string; disk: string; format: string }>;

async function makeSample(dir: string, raw: string, format: string): Promise<Sample> {
  if (format === 'raw') return { file: raw, disk: raw, format };
  const disk = join(dir, `disk.${format}`);
  const options = format === 'vmdk' ? ['-o', 'subformat=streamOptimized'] : [];
  await qemuImg('convert', '-f', 'raw', '-O', format, ...options, raw, disk);
  if (format !== 'vmdk') return { file: disk, disk, format };
  await writeFile(join(dir, 'bench.ovf'), OVF);
  await runProgram('tar', ['-C', dir, '-cf', join(dir, 'bench.ova'), 'bench.ovf', 'disk.vmdk']);
  return { file: join(dir, 'bench.ova'), disk, format };
}

/** Each side starts with its source in the page cache, and with nothing waiting to be written. */
async function timedFairly(source: string, work: () => Promise<unknown>): Promise<number> {
  await finished(createReadStream(source, { highWaterMark: MIB }).resume());
  await runProgram('sync', ['-f', source]);
  return timedMs(work);
}

async function compare({ client, dir }: BenchCluster, { file, disk, format }: Sample): Promise<object> {
  async function bare(): Promise<number> {
    const target = join(dir, 'bare.qcow2');
    // Its quickest flags that leave the target on the storage. Without `-t`, it would never flush.
    const args = ['convert', '-t', 'none', '-W', '-f', format, '-O', 'qcow2', disk, target];
    const ms = await timedFairly(disk, () => qemuImg(...args));
    await rm(target);
    return ms;
  }
  async function imported(...flags: string[]): Promise<number> {
    const args = ['instance', 'import', file, '--name', 'bench', '--dir', dir, ...flags];
    const ms = await timedFairly(file, () => runDrover(...args));
    await client.call(routes.destroyInstance, { ref: 'bench', query: { purge: true } });
    const disks = join(dir, 'hosts', 'local-1', 'disks');
    await until('its disk to be deleted', async () => (await runProgram('ls', [disks])) === '');
    return ms;
  }
  const rounds: Record<'bare' | 'inPlace' | 'uploaded', number>[] = [];
  for (let round = 0; round < ROUNDS; round++)
    rounds.push({ bare: await bare(), inPlace: await imported(), uploaded: await imported('--upload') });
  const [bareMs = NaN, inPlaceMs = NaN, uploadedMs = NaN] = (['bare', 'inPlace', 'uploaded'] as const).map((key) =>
    median(rounds.map((each) => each[key])),
  );
  return {
    ...{
      bareSeconds: seconds(bareMs, 2),
      inPlaceSeconds: seconds(inPlaceMs, 2),
      uploadedSeconds: seconds(uploadedMs, 2),
    },
    ...{
      inPlaceRatio: Number((inPlaceMs / bareMs).toFixed(2)),
      uploadedRatio: Number((uploadedMs / bareMs).toFixed(2)),
    },
  };
}

export const imports = (): Promise<object> =>
  withCluster(['--hosts', '1'], async (cluster) => {
    const raw = join(cluster.dir, 'disk.raw');
    await makeRaw(raw);
    const results: Record<string, object> = {};
    for (const format of ['raw', 'qcow2', 'vhdx', 'vmdk']) {
      const sample = await makeSample(cluster.dir, raw, format);
      results[format === 'vmdk' ? 'ova' : format] = await compare(cluster, sample);
      if (sample.disk !== raw) await rm(sample.disk);
    }
    return { diskMiB: DISK_MIB, dataMiB: DISK_MIB / 2, ...results };
  });
