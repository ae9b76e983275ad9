// A copy of every instance in brief. It is read whole once, and from then on only what has changed, so a change costs
// the same in a cluster of any size. A destroyed instance is in no answer: its event takes it out of the copy.
import type { BrowserClient } from '#libs/client/browser';
import { inventoryRows, type EventView, type InventoryRow, type InventoryQuery, routes } from '#libs/contract';

/** Past this many, reading it whole again costs less than remembering them. */
const MOST_ENDED = 10_000;

/** These change instances with no event of those instances' own. */
const SWEEPING = new Set(['drover.group.freed', 'drover.cluster.restored']);

type Copy = {
  readonly project: string | undefined;
  readonly byId: Map<string, InventoryRow>;
  /** With the positions of their ends. An answer from before one may still be on its way. */
  readonly ended: Map<string, number>;
  position: number | undefined;
  list: readonly InventoryRow[];
};

type Answer = Readonly<{ position: number; instances: readonly InventoryRow[] }>;

export async function askInventory(
  client: BrowserClient,
  query: InventoryQuery,
  signal?: AbortSignal,
): Promise<Answer> {
  const { position, instances } = await client.call(routes.getInventory, { query, signal });
  return { position, instances: inventoryRows(instances) };
}

export class Inventory {
  private copy: Copy | undefined;

  constructor(private readonly ask: (query: InventoryQuery) => Promise<Answer>) {}

  /** It must be told every event from before the position of the first read. */
  note({ id, type, subject, data }: EventView): void {
    if (SWEEPING.has(type) || (this.copy?.ended.size ?? 0) >= MOST_ENDED) this.forget();
    else if (subject.startsWith('instance/') && data.state === 'destroyed')
      this.copy?.ended.set(subject.slice('instance/'.length), Number(id));
  }

  forget(): void {
    this.copy = undefined;
  }

  /** Oldest to newest. While nothing changes it gives the same list, and an unchanged instance is the same object. */
  async read(project: string | undefined): Promise<readonly InventoryRow[]> {
    if (!this.copy || this.copy.project !== project)
      this.copy = { project, byId: new Map(), ended: new Map(), position: undefined, list: [] };
    const { copy } = this;
    const { position, instances } = await this.ask({ project, since: copy.position });
    if (position < (copy.position ?? 0)) return copy.list;
    copy.position = position;
    let hasChanged = instances.length > 0;
    for (const instance of instances) copy.byId.set(instance.id, instance);
    for (const [id, endedAt] of copy.ended) {
      if (copy.byId.delete(id)) hasChanged = true;
      if (endedAt <= position) copy.ended.delete(id);
    }
    if (hasChanged) copy.list = [...copy.byId.values()];
    return copy.list;
  }
}
