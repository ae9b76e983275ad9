// A file system as its own system would see it: as the root, with what its fstab mounts below. Paths are followed here,
// a name at a time, so that no symbolic link leads out of it, and only what a path crosses is mounted.
import { Failure } from '#libs/runtime';
import { shown, wordsOf } from './calls';
import { type Device, isSource, nameOf } from './devices';
import { type FstabEntry, namesIn, parseFstab } from './fstab';
import type { Mounts } from './mounts';

type Kind = 'file' | 'folder' | 'link' | 'special';

/** `names` lead to it from the root, through no link. */
export type Found = Readonly<{ names: readonly string[]; kind: Kind; bytes: number }>;

/** It has a reason if the path may well exist, but leads where we cannot follow. */
export type Missing = Readonly<{ kind: 'missing'; reason?: string }>;

/** As in Linux. */
const MAX_LINKS = 40;

const KINDS: Readonly<Record<string, Kind | undefined>> = { '8': 'file', '4': 'folder', a: 'link' };
const ROOT: Found = { names: [], kind: 'folder', bytes: 0 };

const startsWith = (names: readonly string[], start: readonly string[]): boolean =>
  start.every((name, index) => names[index] === name);

const textOf = (names: readonly string[]): string => shown(`/${names.join('/')}`);

export class Tree {
  private fstab: readonly FstabEntry[] = [];
  private readonly attached = new Set<FstabEntry>();

  constructor(
    private readonly mounts: Mounts,
    readonly device: Device,
    private readonly folder: string,
  ) {}

  /** Where the guest has it. */
  placeOf(names: readonly string[]): string {
    return [this.folder, ...names].join('/');
  }

  /** Takes up the entries that `keeps`. Says how much this looks like a system's root: 0, 1 or 2. */
  async readFstab(keeps: (entry: FstabEntry) => boolean): Promise<number> {
    if ((await this.find('/etc')).kind !== 'folder') return 0;
    const file = await this.find('/etc/fstab');
    if (file.kind !== 'file') return 1;
    this.fstab = parseFstab(await this.ask(file.names, 'cat')).filter(keeps);
    return 2;
  }

  async find(path: string): Promise<Found | Missing> {
    const ahead = namesIn(path);
    let here = ROOT;
    for (let links = 0, name = ahead.shift(); name !== undefined; name = ahead.shift()) {
      if (here.kind !== 'folder') return { kind: 'missing' };
      if (name === '..') {
        here = { ...ROOT, names: here.names.slice(0, -1) };
        continue;
      }
      const next = await this.step([...here.names, name]);
      if (typeof next !== 'string') {
        if (next.kind === 'missing') return next;
        here = next;
      } else {
        if (++links > MAX_LINKS) return { kind: 'missing', reason: 'its symbolic links go round in a circle' };
        if (next.startsWith('/')) here = ROOT;
        ahead.unshift(...namesIn(next));
      }
    }
    return here;
  }

  /** Mounts what belongs inside a folder and is on these disks. */
  async attachBelow({ names }: Found): Promise<void> {
    const below = this.fstab.filter(({ at, isBind }) => !isBind && startsWith(at, names));
    for (const { at } of below) await this.find(at.join('/'));
  }

  /** Gives what is there, or the path to go on with. */
  private async step(names: readonly string[]): Promise<Found | Missing | string> {
    const found = await this.look(names);
    if (found.kind === 'missing') return found;
    if (found.kind === 'link') return this.targetOf(names);
    const entry = this.fstab.find(({ at }) => at.length === names.length && startsWith(at, names));
    if (!entry || this.attached.has(entry)) return found;
    if (entry.isBind) return entry.source;
    const device = this.mounts.devices.find((each) => isSource(each, entry.source));
    if (!device) return { kind: 'missing', reason: `${textOf(names)} is on ${shown(entry.source)}, which is not here` };
    await this.mounts.attach(this.placeOf(names), device, entry.subvolume);
    this.attached.add(entry);
    return found;
  }

  private async targetOf(names: readonly string[]): Promise<string> {
    const target = await this.ask(names, 'readlink', '-n');
    // ntfs-3g starts the target of a junction with the folder in which it is mounted.
    return this.device.type === 'ntfs' && target.startsWith(`${this.folder}/`)
      ? target.slice(this.folder.length)
      : target;
  }

  private async look(names: readonly string[]): Promise<Found | Missing> {
    const answer = await this.mounts.call('stat', '-c', '%f %s', this.placeOf(names));
    if (!answer.ok && /: (No such file or directory|File name too long)\n$/.test(answer.output)) {
      return { kind: 'missing' };
    }
    const [, type, bytes] = /^([\da-f])[\da-f]{3} (\d{1,15})\n$/.exec(answer.output) ?? [];
    if (!answer.ok || !type) throw this.unreadable(names, wordsOf(answer));
    return { names, kind: KINDS[type] ?? 'special', bytes: Number(bytes) };
  }

  private async ask(names: readonly string[], ...command: readonly string[]): Promise<string> {
    const answer = await this.mounts.call(...command, this.placeOf(names));
    if (!answer.ok) throw this.unreadable(names, wordsOf(answer));
    return answer.output;
  }

  private unreadable(names: readonly string[], words: string): Failure {
    return new Failure(`Cannot read ${textOf(names)} in ${nameOf(this.device)}: ${words.replace(/.*': /, '')}`);
  }
}
