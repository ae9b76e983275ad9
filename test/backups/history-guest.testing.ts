// A real QEMU with two small disks, and a model of what those must hold. It boots nothing: `qemu-io` on its monitor
// writes through its devices, as a guest would.
import { createHash, randomBytes } from 'node:crypto';
import { MIB } from '#libs/disk-image';
import type { Api } from '../support/api';

export const DISKS = ['root', 'data'] as const;
export type DiskName = (typeof DISKS)[number];

/** No buffer in one is ever changed, so a copy of it is the disks at one instant. */
export type Contents = Readonly<Record<DiskName, Buffer>>;

/** A byte is written, or else the range reads as zeros afterwards. */
export type Change = Readonly<{
  disk: DiskName;
  offset: number;
  length: number;
  how: number | 'zero' | 'unmap' | 'discard';
}>;

/** A boot sector that halts, which costs less than a firmware that goes on looking. */
const HALT = Buffer.from('faf4ebfd'.padEnd(1020, '0') + '55aa', 'hex');

/** Noise does not compress, so a slow store takes its time over any block of it. */
const IMAGES: Contents = { root: Buffer.concat([HALT, randomBytes(4 * MIB)], 4 * MIB), data: randomBytes(5 * MIB) };

export async function uploadImages(api: Api): Promise<void> {
  for (const disk of DISKS) await api.ok('PUT', `/v1/images/noise-${disk}?format=raw`, IMAGES[disk]);
}

export const padded = (content: Buffer, bytes: number): Buffer => Buffer.concat([content], bytes);

export const blocksOf = (content: Buffer): Buffer[] =>
  Array.from({ length: Math.ceil(content.length / MIB) }, (_, at) => content.subarray(at * MIB, (at + 1) * MIB));

/** A failed test then shows which blocks differ. */
export const digestsOf = (content: Buffer): string[] =>
  blocksOf(content).map((block) => createHash('md5').update(block).digest('hex'));

function commandOf({ how, offset, length }: Change): string {
  const verbs = { zero: 'write -z', unmap: 'write -z -u', discard: 'discard' };
  return `${typeof how === 'number' ? `write -P ${how}` : verbs[how]} -q ${offset} ${length}`;
}

let stamps = 0;

/** Makes a block unlike any that a store has. */
export function stampOn(disk: DiskName, block: number): Change {
  stamps++;
  return { disk, offset: block * MIB + 512 * (1 + (stamps % 2000)), length: 512, how: 1 + (stamps % 251) };
}

export class ModelGuest {
  readonly path = `/v1/instances/${this.name}`;

  constructor(
    private readonly api: Api,
    readonly name: string,
    public contents: Contents,
  ) {}

  /** Each of its disks has a hole after its image. */
  static async create(api: Api, name: string, request: object = {}): Promise<ModelGuest> {
    const disks = [{ name: 'data', image: 'noise-data', sizeMiB: 6 }];
    await api.running(name, {
      driver: 'qemu',
      image: 'noise-root',
      diskMiB: 5,
      disks,
      memoryMiB: 32,
      autostart: false,
      ...request,
    });
    return new ModelGuest(api, name, { root: padded(IMAGES.root, 5 * MIB), data: padded(IMAGES.data, 6 * MIB) });
  }

  view(): Promise<any> {
    return this.api.get(this.path);
  }

  async act(verb: string, state: string, body: object = {}): Promise<any> {
    await this.api.post(`${this.path}/${verb}`, body);
    return this.api.reaches(this.name, state);
  }

  async qmp(execute: string, args: object = {}): Promise<any> {
    return (await this.api.post(`${this.path}/monitor`, { execute, arguments: args })).return;
  }

  /** An export comes after its instant, so no write from then on belongs in its backup. */
  async isExporting(): Promise<boolean> {
    return (await this.qmp('query-block-exports')).length > 0;
  }

  async change(...changes: Change[]): Promise<void> {
    const devices = await this.devices();
    for (const change of changes) {
      const { disk, offset, length, how } = change;
      await this.io(devices[disk], commandOf(change));
      const content = Buffer.from(this.contents[disk]).fill(typeof how === 'number' ? how : 0, offset, offset + length);
      this.contents = { ...this.contents, [disk]: content };
    }
  }

  async flush(): Promise<void> {
    for (const device of Object.values(await this.devices())) await this.io(device, 'flush');
  }

  private async io(device: string, command: string): Promise<void> {
    expect(await this.qmp('human-monitor-command', { 'command-line': `qemu-io -d ${device} "${command}"` })).toBe('');
  }

  private async devices(): Promise<Record<string, string>> {
    const devices: Record<string, string> = {};
    for (const { qdev } of await this.qmp('query-block')) {
      if (qdev?.endsWith('/virtio-backend'))
        devices[await this.qmp('qom-get', { path: qdev, property: 'serial' })] = qdev;
    }
    return devices;
  }
}
