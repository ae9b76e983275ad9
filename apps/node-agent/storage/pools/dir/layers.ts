// The files of one disk in a folder. A plain `ID.qcow2` reads as a single layer, and moves into `ID.layers/` with the
// first change that needs a manifest.
import { hash } from 'node:crypto';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Jail } from '#libs/jail';
import { Failure, type Logger, orIfAbsent } from '#libs/runtime';
import { files } from '../../../system/files';
import { diskInUse, isLocked } from '../../locks';
import { fileNodeOf, type Opening, type Pass, writingOf } from '../../opening';
import { backingAt, layoutOf } from '../../qemu-img';
import { exists } from '../../temp-files';
import { LayerFolder, type Versioned } from './layer-folder';
import { BASE, chainOf, type Manifest, singleLayer } from './manifest';

/** `path` is the folder that holds the disks. */
export type DiskFolder = Readonly<{ path: string; isShared: boolean; jail: Jail; logger: Logger }>;

/** A disk as it was read. */
export type Stack = Versioned & Readonly<{ pathOf(layer: string): string }>;

const LOCK_TRIES = 20;
const LOCK_RETRY_MS = 100;

export const stackIn = (folder: LayerFolder, versioned: Versioned): Stack => ({
  ...versioned,
  pathOf: (layer) => folder.pathOf(layer),
});

export class Layers {
  /** Where it lies while it has no manifest. */
  readonly plain = join(this.home.path, `${this.id}.qcow2`);
  readonly folder = new LayerFolder(join(this.home.path, `${this.id}.layers`), this.home.jail);

  constructor(
    readonly home: DiskFolder,
    readonly id: string,
  ) {}

  /** Gives nothing if there is no such disk. */
  async find(): Promise<Stack | undefined> {
    // In this order, a disk that is moving into its folder is seen in one place or the other.
    const layout = await orIfAbsent(null, layoutOf(this.plain));
    const found = await this.folder.read();
    if (found) {
      if (layout !== null) await this.moveIn(found.manifest);
      return stackIn(this.folder, found);
    }
    if (layout === null) return undefined;
    const image = layout?.backingFile ? basename(layout.backingFile) : null;
    return { version: 0, manifest: singleLayer(BASE, image), pathOf: () => this.plain };
  }

  async read(): Promise<Stack> {
    const stack = await this.find();
    if (!stack) throw new Failure(`Its disk is missing: ${this.plain}`);
    return stack;
  }

  /** Reads it once no process writes to it. The qemu-img of an agent that was killed may do so for a moment yet. */
  async readIdle(): Promise<Stack> {
    for (let tries = LOCK_TRIES; tries > 0; tries--) {
      const stack = await this.read();
      if (!(await isLocked(await this.lockable(stack)))) return stack;
      await sleep(LOCK_RETRY_MS);
    }
    throw diskInUse();
  }

  /** Makes `manifest` the truth, and deletes what it leaves out. */
  async change({ version }: Stack, manifest: Manifest): Promise<Stack> {
    const written = await this.folder.write(version, manifest);
    if (version === 0) await this.moveIn(manifest);
    await this.sweep();
    return stackIn(this.folder, written);
  }

  async sweep(): Promise<void> {
    await this.folder.sweep();
    const stack = await this.find();
    if (stack && stack.version > 0) await files.release(this.plain);
  }

  /** Adds a file that no manifest names yet. */
  async addEmpty(bytes: number): Promise<string> {
    await this.makeFolder();
    return this.folder.addEmpty(bytes);
  }

  async makeFolder(): Promise<void> {
    if (await files.makeFolder(this.folder.path)) await files.sync(this.home.path);
  }

  /**
   * The files whose locks are this disk's alone. A guest that missed a snapshot writes below the top, and a layer that a
   * clone shares is locked by whoever reads it.
   */
  async lockable(stack: Stack): Promise<string[]> {
    const paths: string[] = [];
    for (const { name } of stack.manifest.layers) {
      const isOwn = name === stack.manifest.top || (await orIfAbsent(false, this.folder.isOwn(name)));
      if (isOwn) paths.push(stack.pathOf(name));
    }
    return paths;
  }

  /** What `fileNodeOf` names a layer's node by. The base keeps that of the plain file, which a guest may have open. */
  keyOf(layer: string): string {
    return `${this.id}.${layer === BASE ? 'qcow2' : layer}`;
  }

  nodeNameOf(layer: string): string {
    return `l${hash('sha256', this.keyOf(layer)).slice(0, 9)}`;
  }

  /** Spells out the whole chain. A frozen layer that no clone shares can be written, for the sake of a later merge. */
  async open(stack: Stack, node: string, image: string | null, pass: Pass): Promise<Opening> {
    const { manifest } = stack;
    // A log that was restored may name an image for a disk that stands alone, whose holes must read as zeros.
    const base = manifest.image === null ? null : image;
    let backing = backingAt(base && (await pass(base, 'read')));
    for (const layer of chainOf(manifest).slice(1).reverse()) {
      const path = stack.pathOf(layer);
      const access = (await files.usage(path)).links === 1 ? 'write' : 'read';
      const name = this.nodeNameOf(layer);
      backing = { ...(await this.nodeOf(layer, path, name, access, pass)), 'read-only': true, backing };
    }
    const top = await this.nodeOf(manifest.top, stack.pathOf(manifest.top), node, 'write', pass);
    return { objects: [], blockdev: { ...top, backing } };
  }

  /** One layer, without what it lies on. */
  async nodeOf(
    layer: string,
    path: string,
    node: string,
    access: 'read' | 'write',
    pass: Pass,
  ): Promise<Opening['blockdev']> {
    if (access === 'read') await files.letOthersRead(path);
    const file = {
      driver: 'file',
      'node-name': fileNodeOf(node, this.keyOf(layer)),
      filename: await pass(path, access),
      // Said outright, so that QEMU needs no other access to the file when the layer is frozen or merged into.
      'read-only': access === 'read',
      'auto-read-only': false,
      discard: 'unmap',
      ...writingOf(this.home.isShared),
    };
    return { driver: 'qcow2', 'node-name': node, discard: 'unmap', file };
  }

  /** A rename, and not a link: the count of a layer's links has to be that of the disks which share it. */
  private async moveIn({ layers }: Manifest): Promise<void> {
    const base = this.folder.pathOf(BASE);
    if (!layers.some(({ name }) => name === BASE) || (await exists(base))) return;
    await orIfAbsent(undefined, files.rename(this.plain, base));
    for (const folder of [this.folder.path, this.home.path]) await files.sync(folder);
  }
}
