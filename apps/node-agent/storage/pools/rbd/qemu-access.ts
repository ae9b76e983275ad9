// How a QEMU reaches a project's images. It gets that project's key and the monitors' addresses, and nothing of the
// agent's. It opens no other file outside /etc, so a QEMU that is running can be given a disk too.
import { randomBytes } from 'node:crypto';
import { mkdir, realpath, rename, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { fileNodeOf, type Opening, type Pass } from '../../opening';
import { projectCapabilities, projectUserOf } from './capabilities';
import type { CephClient } from './ceph-client';
import type { Namespace, RbdImage } from './rbd-image';

/** `ceph` is slow, so its answers are kept for this long. */
const KEPT_MS = 10 * 60_000;

const keysSchema = z.tuple([z.object({ key: z.string() })]);
const addressSchema = z.object({ type: z.string(), addr: z.string() });
const monitorsSchema = z.object({
  mons: z.array(z.object({ public_addrs: z.object({ addrvec: z.array(addressSchema) }) })),
});

type Server = Readonly<{ host: string; port: string }>;

/** QEMU cannot name a protocol. Ceph takes any port but 6789 for version 2, so that is the safer one to give. */
const serversOf = ({ mons }: z.infer<typeof monitorsSchema>): Server[] =>
  mons.flatMap(({ public_addrs: { addrvec } }) => {
    const address = addrvec.find(({ type }) => type === 'v2') ?? addrvec[0];
    const [, host, port] = /^\[?(.*?)\]?:(\d+)$/.exec(address?.addr ?? '') ?? [];
    return host && port ? { host, port } : [];
  });

/** Gives the same answer for a while, unless it was a failure. */
function kept<T>(ask: () => Promise<T>): () => Promise<T> {
  let last: Readonly<{ answer: Promise<T>; at: number }> | undefined;
  return () => {
    if (!last || performance.now() - last.at > KEPT_MS) {
      last = { answer: ask(), at: performance.now() };
      last.answer.catch(() => (last = undefined));
    }
    return last.answer;
  };
}

export class QemuAccess {
  private readonly keyFiles = new Map<string, () => Promise<string>>();
  private readonly servers = kept(async () => serversOf(await this.ceph.json(monitorsSchema, 'ceph', ['mon', 'dump'])));

  /** `folder` is for the keys, and admits only the agent. */
  constructor(
    private readonly ceph: CephClient,
    private readonly folder: string,
  ) {}

  /** With `snapshot`, it opens that, and only to read. */
  async open(image: RbdImage, node: string, pass: Pass, snapshot?: string): Promise<Opening> {
    const { pool, user } = this.ceph.order;
    const { namespace } = image;
    const [keyFile, server, conf] = await Promise.all([this.keyFileOf(namespace), this.servers(), this.conf()]);
    const secret = `${node}-key-${randomBytes(4).toString('hex')}`;
    // Without `unmap`, zeros that are copied to it would take space.
    const common = { discard: 'unmap', cache: { direct: true }, ...(snapshot !== undefined && { 'read-only': true }) };
    const file = {
      driver: 'rbd',
      'node-name': fileNodeOf(node, snapshot === undefined ? image.spec : `${image.spec}@${snapshot}`),
      pool,
      namespace: namespace.name,
      image: image.name,
      ...(snapshot !== undefined && { snapshot }),
      server,
      conf,
      user: projectUserOf(user, pool, namespace.name),
      'key-secret': secret,
      'auth-client-required': ['cephx'],
      ...common,
    };
    return {
      objects: [{ 'qom-type': 'secret', id: secret, format: 'base64', file: await pass(keyFile, 'read') }],
      blockdev: { driver: 'raw', 'node-name': node, file, ...common },
    };
  }

  /** The operator's settings, such as encryption, if QEMU's jail lets it read them. */
  private async conf(): Promise<string> {
    const path = await realpath(this.ceph.order.conf);
    const steps = path.split('/').map((_, index, names) => names.slice(0, index + 1).join('/') || '/');
    const modes = await Promise.all(steps.map(async (step) => (await stat(step)).mode));
    return path.startsWith('/etc/') && modes.every((mode) => mode & 0o004) ? path : '/dev/null';
  }

  private keyFileOf(namespace: Namespace): Promise<string> {
    const keyFile = this.keyFiles.get(namespace.name) ?? kept(() => this.fetchKey(namespace));
    this.keyFiles.set(namespace.name, keyFile);
    return keyFile();
  }

  private async fetchKey({ name }: Namespace): Promise<string> {
    const { pool, user } = this.ceph.order;
    const capabilities = Object.entries(projectCapabilities(pool, name)).flat();
    const command = ['auth', 'get-or-create', `client.${projectUserOf(user, pool, name)}`, ...capabilities];
    const [{ key }] = await this.ceph.json(keysSchema, 'ceph', command);
    const path = join(this.folder, name);
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    await writeFile(`${path}.draft`, key, { mode: 0o600 });
    await rename(`${path}.draft`, path);
    return path;
  }
}
