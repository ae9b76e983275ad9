// A folder of qcow2 layers, and the numbered manifests that say how they fit. The highest manifest is the truth.
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import type { Jail } from '#libs/jail';
import { codeOf, Failure, orIfAbsent } from '#libs/runtime';
import { files } from '../../../system/files';
import { qemuImg } from '../../qemu-img';
import { tempPathOf } from '../../temp-files';
import { type Manifest, manifestSchema } from './manifest';

/** Version 0 is a disk that has no manifest yet. */
export type Versioned = Readonly<{ version: number; manifest: Manifest }>;

const MAX_MANIFEST_BYTES = 1 << 18;
const READ_TRIES = 5;

export const newLayerName = (): string => randomBytes(8).toString('hex');

const highestIn = (names: readonly string[]): number =>
  Math.max(0, ...names.map((name) => Number(/^(\d{1,15})\.json$/.exec(name)?.[1] ?? 0)));

export class LayerFolder {
  constructor(
    readonly path: string,
    readonly jail: Jail,
  ) {}

  pathOf(layer: string): string {
    return join(this.path, `${layer}.qcow2`);
  }

  async read(tries = READ_TRIES): Promise<Versioned | undefined> {
    const version = highestIn(await this.names());
    if (version === 0) return undefined;
    const path = join(this.path, `${version}.json`);
    const text = await orIfAbsent(undefined, files.readAt(path, 0, MAX_MANIFEST_BYTES));
    // A newer one has replaced it.
    if (!text && tries > 1) return this.read(tries - 1);
    try {
      return { version, manifest: manifestSchema.parse(JSON.parse(String(text))) };
    } catch {
      throw new Failure(`${path} is damaged, or was written by a later release of drover.`);
    }
  }

  /** Rejects if `after` is no longer the highest version. It never makes the folder, which may have been discarded. */
  async write(after: number, manifest: Manifest): Promise<Versioned> {
    const version = after + 1;
    const path = join(this.path, `${version}.json`);
    const temp = tempPathOf(path);
    const overtaken = new Failure(`Another host has changed ${this.path} meanwhile.`);
    try {
      await files.create(temp);
      await files.writeAt(temp, 0, Buffer.from(`${JSON.stringify(manifestSchema.parse(manifest), null, 2)}\n`));
      await files.sync(temp);
      // The layers that it names must outlast a power cut that it outlasts.
      await files.sync(this.path);
      await files.link(temp, path).catch((error: unknown) => {
        throw codeOf(error) === 'EEXIST' ? overtaken : error;
      });
    } finally {
      await files.remove(temp);
    }
    await files.sync(this.path);
    // Old versions are deleted, so the link alone does not show that this one is new.
    if (highestIn(await this.names()) > version) throw overtaken;
    return { version, manifest };
  }

  /** Deletes all that the manifest does not name. It is read after the listing, so a slow host deletes nothing newer. */
  async sweep(): Promise<void> {
    const names = await this.names();
    const current = await this.read();
    if (!current) return;
    const kept = new Set([`${current.version}.json`, ...current.manifest.layers.map(({ name }) => `${name}.qcow2`)]);
    for (const name of names) if (!kept.has(name) && !isHeldByNfs(name)) await files.release(join(this.path, name));
  }

  /** Its header names no backing file: the manifest alone says what it lies on. */
  async addEmpty(bytes: number, name = newLayerName()): Promise<string> {
    const path = this.pathOf(name);
    try {
      await qemuImg(this.jail, (pass) => ['create', '-q', '-f', 'qcow2', pass(path, 'create'), String(bytes)]);
      await files.sync(path);
    } catch (error) {
      await files.remove(path);
      throw error;
    }
    return name;
  }

  /** Whether no other disk links to it. */
  async isOwn(layer: string): Promise<boolean> {
    return (await files.usage(this.pathOf(layer))).links === 1;
  }

  /** Those of its files that look like layers. */
  async paths(): Promise<string[]> {
    return (await this.names()).filter((name) => name.endsWith('.qcow2')).map((name) => join(this.path, name));
  }

  async remove(): Promise<void> {
    const names = await this.names();
    // With its manifests gone first, a disk that is half deleted does not exist.
    const isManifest = (name: string): boolean => name.endsWith('.json');
    for (const name of [...names.filter(isManifest), ...names.filter((name) => !isManifest(name))]) {
      if (!isHeldByNfs(name)) await files.release(join(this.path, name));
    }
    await orIfAbsent(undefined, files.removeFolder(this.path)).catch(async (error: unknown) => {
      if (codeOf(error) !== 'ENOTEMPTY' || !(await this.names()).every(isHeldByNfs)) throw error;
    });
  }

  private names(): Promise<string[]> {
    return orIfAbsent([], files.list(this.path));
  }
}

/** NFS keeps a deleted file under such a name until the last process closes it. */
const isHeldByNfs = (name: string): boolean => name.startsWith('.nfs');
