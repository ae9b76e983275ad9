import { join } from 'node:path';
import { z } from 'zod';
import { MIB } from '#libs/disk-image';
import type { Jail } from '#libs/jail';
import { Failure, type Logger } from '#libs/runtime';
import type { Disk, DiskAddress, Pool, Space } from '../pool';
import { BaseImages } from './base-images';
import { Blocklist } from './blocklist';
import { CephClient, type RbdOrder } from './ceph-client';
import { QemuAccess } from './qemu-access';
import { type DiskParts, RbdDisk } from './rbd-disk';
import { Namespace } from './rbd-image';
import { Survey } from './survey';

/** `dir` is the host's own folder. */
export type RbdPoolOptions = Readonly<{ dir: string; jail: Jail; logger: Logger; fileOf: Pool['fileOf'] }>;

const namespacesSchema = z.array(z.object({ name: z.string() }));

const isId = (name: string): boolean => /^[\w-]{1,128}$/.test(name);

/** A pool in Ceph, with a namespace for each project and an image for each disk. */
export class RbdPool implements Pool {
  readonly kind = 'rbd';
  readonly fileOf: Pool['fileOf'];
  private readonly ceph: CephClient;
  private readonly survey: Survey;
  private readonly parts: DiskParts;

  constructor(order: RbdOrder, { dir, jail, logger, fileOf }: RbdPoolOptions) {
    this.fileOf = fileOf;
    this.ceph = new CephClient(order);
    this.survey = new Survey(this.ceph, jail, logger);
    const access = new QemuAccess(this.ceph, join(dir, 'ceph-keys', order.id));
    this.parts = {
      access,
      bases: new BaseImages(access, jail),
      blocklist: new Blocklist(this.ceph, logger),
      freeBytes: async () => (await this.survey.measuredSpace()).freeMiB * MIB,
    };
  }

  get fault(): string | undefined {
    return this.survey.fault;
  }

  async refresh(): Promise<void> {
    if (!this.survey.isWorking) await this.survey.check();
    if (this.fault) throw new Failure(`On this host, ${this.fault}.`);
  }

  disk({ id, namespace }: DiskAddress): Disk {
    if (namespace === undefined) throw new Failure(`The disk ${id} is in Ceph, but its project is not known.`);
    return new RbdDisk(new Namespace(this.ceph, namespace).image(id), this.parts);
  }

  async list(): Promise<DiskAddress[]> {
    const found: DiskAddress[] = [];
    const namespaces = await this.ceph.json(namespacesSchema, 'rbd', ['namespace', 'ls', this.ceph.order.pool]);
    for (const namespace of namespaces.map(({ name }) => new Namespace(this.ceph, name))) {
      const names = isId(namespace.name) ? await namespace.list() : [];
      for (const id of names.filter(isId)) {
        const disk = new RbdDisk(namespace.image(id), this.parts);
        if (await disk.draft.isPublished(names)) found.push({ id, namespace: namespace.name });
      }
    }
    return found;
  }

  space(): Promise<Space> {
    return this.survey.space();
  }

  /** Its disks need nothing of a host's cache. */
  imagesInUse(): Promise<string[]> {
    return Promise.resolve([]);
  }

  close(): Promise<void> {
    this.survey.close();
    this.ceph.close();
    return Promise.resolve();
  }
}
