// A store in a folder, which a test can slow down, and can read with stock restic.
import { cheapenKey } from '../../libs/disk-backup/stores.testing';
import type { Api } from '../support/api';
import { restic, resticBytes, RESTICS } from '../support/restic';
import { type Contents, digestsOf } from './history-guest.testing';

/** A block of noise then takes ten seconds. */
const CRAWL_MIB_PER_SECOND = 0.1;

export class FolderStore {
  readonly path = `/v1/stores/${this.name}`;
  readonly access = { url: this.url, password: 'a phrase of the tests', maxMiBPerSecond: null };

  private constructor(
    private readonly api: Api,
    readonly name: string,
    readonly url: string,
  ) {}

  static async create(api: Api, name: string, url: string): Promise<FolderStore> {
    const store = new FolderStore(api, name, url);
    await store.restic('init', '--repository-version=2');
    await cheapenKey(store.access);
    await api.post('/v1/stores', { name, url, key: store.access.password, controlPlaneSchedule: null });
    return store;
  }

  restic(...args: string[]): Promise<string> {
    return restic(RESTICS[0], this.access, ...args);
  }

  async crawl(): Promise<void> {
    await this.api.patch(this.path, { maxMiBPerSecond: CRAWL_MIB_PER_SECOND });
  }

  async hurry(): Promise<void> {
    await this.api.patch(this.path, { maxMiBPerSecond: null });
  }

  async digestsOf(snapshot: string, disk: string): Promise<string[]> {
    return digestsOf(await resticBytes(RESTICS[0], this.access, 'dump', '--no-lock', snapshot, `/${disk}.raw`));
  }

  async expectToHold({ id, snapshot }: { id: string; snapshot: string }, contents: Partial<Contents>): Promise<void> {
    for (const [disk, content] of Object.entries(contents))
      expect({ id, disk, blocks: await this.digestsOf(snapshot, disk) }).toEqual({
        id,
        disk,
        blocks: digestsOf(content),
      });
  }

  async expectSound(): Promise<void> {
    for (const program of RESTICS) await restic(program, this.access, 'check', '--read-data');
  }
}
