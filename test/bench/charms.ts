import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';
import type { Client } from '#libs/client';
import { routes } from '#libs/contract';

/** A charm with one endpoint and no files, for simulated units, which are told of every hook all the same. */
export async function uploadCharm(
  client: Client,
  name: string,
  role: 'provides' | 'requires' | 'peers',
): Promise<void> {
  const archive = pack();
  const metadata = `name: ${name}\nsummary: ${name}\ndescription: ${name}\n${role}:\n  data:\n    interface: store\n`;
  archive.entry({ name: 'metadata.yaml' }, metadata);
  archive.finalize();
  await client.upload(routes.uploadCharm, {}, Readable.from([gzipSync(await buffer(archive))]));
}
