// Gathers a backup while the cluster works on. The log does not change up to a position while no secret is erased, so it
// needs no snapshot: each page is a query of its own. The blobs are pinned for as long as it lasts.
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Inject, Injectable } from '@nestjs/common';
import { BACKUP_FORMAT, type BlobSource, type Manifest, writeBackup } from '#libs/backup';
import { Platform } from '#libs/bus';
import { type Cluster, type ClusterEvent, digestsInUse, headOf, isSame, withoutEndedSecrets } from '#libs/domain';
import { connectForScan, type Connection, EventReader } from '#libs/event-log';
import { VERSION } from '#libs/runtime';
import { Blobs } from '../blobs/blobs';
import { hexOf } from '../blobs/folder';
import type { Lease } from '../blobs/lease';
import { ApiProblem } from '../http/problems';
import { ClusterReader } from '../shared/cluster-reader';
import { GATEWAY_OPTIONS, type GatewayOptions } from '../shared/options';

type Moment = Readonly<{ manifest: Manifest; cluster: Cluster; digests: readonly string[] }>;

const PAGE_EVENTS = 1000;
const PIN_ROUNDS = 20;

async function* logOf(cluster: Cluster, scan: Connection): AsyncGenerator<readonly ClusterEvent[]> {
  const { head } = cluster;
  for (let after = 0; after < head.position;) {
    const page = await new EventReader(scan).read({ after, upTo: Math.min(after + PAGE_EVENTS, head.position) });
    const last = page.at(-1);
    if (!last || (last.position === head.position && !isSame(headOf(last), head)))
      throw new Error('the log has lost events since the backup began');
    yield page.map((event) => withoutEndedSecrets(event, cluster));
    after = last.position;
  }
  scan.close();
}

@Injectable()
export class ControlPlaneBackups {
  constructor(
    private readonly blobs: Blobs,
    private readonly platform: Platform,
    private readonly reader: ClusterReader,
    @Inject(GATEWAY_OPTIONS) private readonly options: GatewayOptions,
  ) {}

  /** The backup has all that was committed before the call. Its bytes can be read until `send` has ended. */
  with(send: (manifest: Manifest, bytes: AsyncIterable<Buffer>) => Promise<void>): Promise<void> {
    return this.blobs.withLease('backup', async (lease) => {
      const keys = await this.readKeys();
      const scan = await connectForScan(this.platform.database.primary, 'drover-backup');
      try {
        const { manifest, cluster, digests } = await this.pinMoment(lease);
        const contents = { manifest, keys, log: logOf(cluster, scan), blobs: this.blobsOf(digests) };
        await send(manifest, writeBackup(contents));
      } finally {
        scan.close();
      }
    });
  }

  /** A pin protects only a blob that the log still names afterwards, so the moment is one at which all were pinned. */
  private async pinMoment(lease: Lease): Promise<Moment> {
    const pinned = new Set<string>();
    for (let round = 0; round < PIN_ROUNDS; round++) {
      const cluster = await this.reader.latest();
      const digests = [...digestsInUse(cluster)];
      const loose = digests.filter((digest) => !pinned.has(digest));
      if (loose.length === 0) {
        const { root, position } = cluster;
        const facts = { cluster: root.id, generation: root.generation, position, time: new Date().toISOString() };
        return { manifest: { format: BACKUP_FORMAT, release: VERSION, ...facts }, cluster: cluster.copy(), digests };
      }
      for (const digest of loose) {
        await lease.pin(digest);
        pinned.add(digest);
      }
    }
    throw new ApiProblem('unavailable', 'blobs are being added faster than a backup can pin them');
  }

  private async readKeys(): Promise<Map<string, Buffer>> {
    const { dir = '', names = [] } = this.options.keys ?? {};
    const present = names.filter((name) => existsSync(join(dir, name)));
    return new Map(await Promise.all(present.map(async (name) => [name, await readFile(join(dir, name))] as const)));
  }

  /** One that is lost is left out, since the rest is still worth having. Whoever examines the backup is told. */
  private async *blobsOf(digests: readonly string[]): AsyncGenerator<BlobSource> {
    for (const digest of digests) {
      const [hex, file] = [hexOf(digest), await this.blobs.find(digest)];
      if (!hex || !file) continue;
      try {
        yield { hex, sizeBytes: (await file.stat()).size, chunks: file.createReadStream() };
      } finally {
        await file.close();
      }
    }
  }
}
