// What the map shows: a card for each host, with a tile for each instance on it.
import type { ForecastView, HostView, InventoryRow } from '#libs/contract';

/** What a forecast says of an instance. An `arrives` tile is where one that `leaves` would start again. */
export type ForecastOutcome = 'leaves' | 'arrives' | 'broken' | 'unprotected';

export type Tile = InventoryRow & Readonly<{ fate?: ForecastOutcome; note?: string }>;

export type HostTiles = Readonly<{
  /** Null for the instances that are on no host. */
  name: string | null;
  /** Missing for one who may not see hosts. */
  host?: HostView;
  tiles: readonly Tile[];
  isDead?: boolean;
}>;

/** Room for this many of the largest instance, so that a lone one does not look like a full host. */
const LEAST_TILES = 4;

export const memoryOf = (tiles: readonly Tile[]): number => tiles.reduce((sum, { memoryMiB }) => sum + memoryMiB, 0);

const needsAttention = ({ host }: HostTiles): boolean => host !== undefined && (host.state !== 'up' || host.stale);

/** Hosts that are in trouble come ahead of the rest, which keep their places. */
export function tilesByHost(hosts: readonly HostView[], instances: readonly InventoryRow[]): HostTiles[] {
  const cards = new Map<string | null, HostTiles & { tiles: Tile[] }>([[null, { name: null, tiles: [] }]]);
  for (const host of hosts) cards.set(host.name, { name: host.name, host, tiles: [] });
  for (const instance of instances) {
    const card = cards.get(instance.host);
    if (card) card.tiles.push(instance);
    else cards.set(instance.host, { name: instance.host, tiles: [instance] });
  }
  const shown = [...cards.values()].filter(({ name, tiles }) => name !== null || tiles.length > 0);
  const rank = (card: HostTiles): number => (needsAttention(card) ? 0 : card.name === null ? 2 : 1);
  return shown.sort((a, b) => rank(a) - rank(b));
}

/** The memory that fills a card. It is the same for all, so areas can be compared, and it moves in steps. */
export function scaleOf(cards: readonly HostTiles[]): number {
  let needed = 1;
  // One that fits no host may be of any size, and would shrink those that run to nothing.
  const hosted = cards.filter(({ name, tiles }) => name !== null && tiles.length > 0);
  for (const { name, tiles } of hosted.length > 0 ? hosted : cards) {
    if (name !== null) needed = Math.max(needed, memoryOf(tiles));
    for (const { memoryMiB } of tiles) needed = Math.max(needed, LEAST_TILES * memoryMiB);
  }
  return 2 ** (Math.ceil(4 * Math.log2(needed)) / 4);
}

const keyOf = (project: string, name: string, host: string | null): string => `${project}/${name}/${host ?? ''}`;

/** The dead hosts, then those that would take their guests. */
export function forecastTiles(
  cards: readonly HostTiles[],
  dead: readonly string[],
  forecast: ForecastView,
): HostTiles[] {
  const fates = new Map<string, Pick<Tile, 'fate' | 'note'> & Readonly<{ to?: string }>>();
  for (const { project, instance, from, to } of forecast.moves)
    fates.set(keyOf(project, instance, from), { fate: 'leaves', note: `would start again on ${to}`, to });
  for (const fate of ['broken', 'unprotected'] as const)
    for (const { project, instance, from, reason } of forecast[fate])
      fates.set(keyOf(project, instance, from), { fate, note: reason });

  const arrivals = new Map<string | null, Tile[]>();
  const withFate = (tile: Tile): Tile => {
    const { to, ...outcome } = fates.get(keyOf(tile.project, tile.name, tile.host)) ?? {};
    const arrival: Tile = { ...tile, fate: 'arrives', note: `would come from ${tile.host ?? ''}` };
    if (to !== undefined) arrivals.set(to, [...(arrivals.get(to) ?? []), arrival]);
    return { ...tile, ...outcome };
  };
  const lost = cards
    .filter(({ name }) => name !== null && dead.includes(name))
    .map((card) => ({ ...card, isDead: true, tiles: card.tiles.map(withFate) }));
  const takers = cards.flatMap((card) => {
    const tiles = arrivals.get(card.name);
    return tiles ? { ...card, tiles: [...card.tiles, ...tiles] } : [];
  });
  return [...lost, ...takers];
}
