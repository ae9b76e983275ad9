import { hierarchy, treemap, treemapSquarify } from 'd3-hierarchy';
import type { ReactNode } from 'react';
import { INSTANCE_TONES, mebibytes } from '#libs/notation';
import { instancePath } from '../parts/links';
import { memoryOf, type Tile } from './host-tiles';

/** Tiles are laid out in this box, which is then stretched to its card. */
const [WIDTH, HEIGHT] = [260, 108];
const LEAST_NAMED = { width: 44, height: 20 };

/** More would be too small to see or to hit. */
export const MOST_TILES = 300;

type Node = Readonly<{ tile?: Tile; children?: readonly Node[] }>;

const percent = (part: number, whole: number): string => `${((100 * part) / whole).toFixed(2)}%`;

/** The share of the box that the tiles take: a square in its corner, and once that is full height, ever more of its width. */
function extentOf(share: number): [width: number, height: number] {
  const area = Math.min(share, 1) * WIDTH * HEIGHT;
  const height = Math.min(HEIGHT, Math.sqrt(area));
  return [area / height, height];
}

type Props = Readonly<{ tiles: readonly Tile[]; scaleMiB: number; search: string }>;

/** They are plain links, as there are thousands. The keyboard reaches the same instances through the host's page. */
export function Tiles({ tiles: all, scaleMiB, search }: Props): ReactNode {
  const tiles = all.toSorted((a, b) => b.memoryMiB - a.memoryMiB).slice(0, MOST_TILES);
  const root = hierarchy<Node>({ children: tiles.map((tile) => ({ tile })) }).sum(({ tile }) => tile?.memoryMiB ?? 0);
  const layOut = treemap<Node>()
    .tile(treemapSquarify.ratio(1))
    .size(extentOf(memoryOf(all) / scaleMiB));
  return layOut(root).children?.map(({ x0, y0, x1, y1, data: { tile } }) => {
    if (!tile) return null;
    const isNamed = x1 - x0 >= LEAST_NAMED.width && y1 - y0 >= LEAST_NAMED.height;
    return (
      <a
        key={tile.id}
        href={instancePath(tile) + search}
        tabIndex={-1}
        title={`${tile.name}: ${tile.note ?? tile.state}, ${mebibytes(tile.memoryMiB)}`}
        data-tone={INSTANCE_TONES[tile.state]}
        data-fate={tile.fate}
        style={{
          left: percent(x0, WIDTH),
          top: percent(y0, HEIGHT),
          width: percent(x1 - x0, WIDTH),
          height: percent(y1 - y0, HEIGHT),
        }}
      >
        {isNamed && tile.name}
      </a>
    );
  });
}
