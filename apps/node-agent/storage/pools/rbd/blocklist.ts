// Keeps the Ceph clients of fenced runs from writing.
//
// The blocklist is part of the OSD map. Every request names the newest map that its client knows, and an OSD fetches that
// map before it answers. So once a client that connected after the change has read or written an object, no barred client
// can write to it. The wait here is for the OSD that keeps the image's header: from then on the barred client has lost
// its lock, and that OSD gives the new map to whoever opens the image.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { Failure, type Logger, parseJson } from '#libs/runtime';
import type { CephClient } from './ceph-client';
import { plainAddress, type RbdImage } from './rbd-image';

const YEAR_SECONDS = 365 * 24 * 3600;
const EXPIRY_SECONDS = 10 * YEAR_SECONDS;
const IN_FORCE_LIMIT_MS = 60_000;
const POLL_MS = 200;

const entriesSchema = z.array(z.object({ addr: z.string(), until: z.string() }));

/** When each entry ends, in ms. Some versions print a second list, of ranges, straight after the first. */
export function parseBlocklist(text: string): Map<string, number> {
  const entries = entriesSchema.parse(parseJson(text.replace(/\]\s*\[[^]*$/, ']')));
  return new Map(entries.map(({ addr, until }) => [plainAddress(addr), Date.parse(until)]));
}

export class Blocklist {
  /** Those that were seen there with years to go. */
  private readonly lasting = new Set<string>();

  constructor(
    private readonly ceph: CephClient,
    private readonly logger: Logger,
  ) {}

  async bar(clients: readonly string[], image: RbdImage): Promise<void> {
    const wholeHost = clients.find((client) => !/\/0*[1-9]\d*$/.test(client));
    if (wholeHost)
      throw new Failure(`Will not blocklist ${wholeHost}: with no nonce, it is every client of that host.`);
    await this.add(clients.filter((client) => !this.lasting.has(client)));
    const deadline = performance.now() + IN_FORCE_LIMIT_MS;
    while ((await image.watchers()).some((watcher) => clients.includes(watcher))) {
      if (performance.now() > deadline) throw new Failure(`A blocklisted client still has ${image.spec} open.`);
      await sleep(POLL_MS);
    }
  }

  private async add(clients: readonly string[]): Promise<void> {
    if (clients.length === 0) return;
    let entries = await this.read();
    const missing = clients.filter((client) => !entries.has(client));
    for (const client of missing) {
      await this.ceph.run('ceph', ['osd', 'blocklist', 'add', client, String(EXPIRY_SECONDS)]);
      this.logger.info({ client }, 'blocklisted a Ceph client of a fenced run');
    }
    if (missing.length > 0) entries = await this.read();
    for (const client of clients) {
      const until = entries.get(client);
      if (until === undefined) throw new Failure(`Ceph has not put ${client} on its blocklist.`);
      if (until - Date.now() > YEAR_SECONDS * 1000) this.lasting.add(client);
      // Adding it again would change nothing, and the agent may not remove it.
      else this.logger.warn({ client, until: new Date(until) }, "another's entry on Ceph's blocklist will end early");
    }
  }

  private async read(): Promise<Map<string, number>> {
    return parseBlocklist(await this.ceph.run('ceph', ['osd', 'blocklist', 'ls', '--format=json']));
  }
}
