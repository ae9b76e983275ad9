import { memo, type MouseEvent, type ReactNode } from 'react';
import { useNavigate } from 'react-router';
import { VirtuosoGrid } from 'react-virtuoso';
import { hostCaveats, hostCondition, mebibytes, toned } from '#libs/notation';
import { HostLink } from '../parts/links';
import { counted, Meter, State } from '../parts/marks';
import { useScope } from '../shell/scope';
import { memoryOf, type HostTiles, scaleOf } from './host-tiles';
import { MOST_TILES, Tiles } from './tiles';

/** Beyond this, only the cards on screen are in the page. */
const MOST_WHOLE = 24;

type CardProps = Readonly<{ card: HostTiles; scaleMiB: number; search: string }>;

function Card({ card: { name, host, tiles, isDead }, scaleMiB, search }: CardProps): ReactNode {
  const arrivingMiB = memoryOf(tiles.filter(({ fate }) => fate === 'arrives'));
  const usedMiB = host ? host.usedMemoryMiB + arrivingMiB : memoryOf(tiles);
  const condition = isDead ? toned('bad', 'if it dies') : host && hostCondition(host);
  return (
    <div className="plot card" role="group" aria-label={name ?? 'On no host'} data-ailing={condition?.tone === 'bad'}>
      <div className="spread">
        <strong>{name === null ? 'On no host' : <HostLink name={name} />}</strong>
        {condition && <State is={condition} note={host && !isDead ? hostCaveats(host) : undefined} />}
      </div>
      <div className="tiles">
        <Tiles tiles={tiles} scaleMiB={scaleMiB} search={search} />
      </div>
      {host && <Meter label="Memory" value={usedMiB} of={host.memoryMiB} />}
      <div className="spread quiet">
        <span>
          {counted(tiles.length, 'instance')}
          {tiles.length > MOST_TILES && `, ${MOST_TILES} drawn`}
        </span>
        <span>{host?.memoryMiB ? `${mebibytes(usedMiB)} of ${mebibytes(host.memoryMiB)}` : mebibytes(usedMiB)}</span>
      </div>
    </div>
  );
}

/** Every change makes all cards anew, but few of them differ. */
const HostCard = memo(
  Card,
  ({ card: a, ...before }, { card: b, ...after }) =>
    before.scaleMiB === after.scaleMiB &&
    before.search === after.search &&
    a.host === b.host &&
    a.isDead === b.isDead &&
    a.tiles.length === b.tiles.length &&
    a.tiles.every((tile, index) => tile === b.tiles[index]),
);

export function HostMap({ cards }: Readonly<{ cards: readonly HostTiles[] }>): ReactNode {
  const navigate = useNavigate();
  const search = useScope().linkTo('');
  const scaleMiB = scaleOf(cards);
  const cardOf = (card: HostTiles): ReactNode => <HostCard key={card.name ?? ''} {...{ card, scaleMiB, search }} />;

  function followTile(event: MouseEvent): void {
    const { target, metaKey, ctrlKey, shiftKey, altKey } = event;
    if (!(target instanceof HTMLAnchorElement && target.matches('.tiles a'))) return;
    if (metaKey || ctrlKey || shiftKey || altKey) return;
    event.preventDefault();
    void navigate(target.pathname + target.search);
  }

  return (
    <div onClick={followTile}>
      {cards.length > MOST_WHOLE ? (
        <VirtuosoGrid
          useWindowScroll
          listClassName="map"
          data={cards}
          computeItemKey={(_index, { name }) => name ?? ''}
          itemContent={(_index, card) => cardOf(card)}
        />
      ) : (
        <div className="map">{cards.map(cardOf)}</div>
      )}
    </div>
  );
}

type Key = Readonly<{ text: string; tone?: string; fate?: string; colour?: string }>;

export const Legend = ({ keys }: Readonly<{ keys: readonly Key[] }>): ReactNode => (
  <ul className="legend quiet">
    {keys.map(({ text, tone, fate, colour }) => (
      <li key={text}>
        <i data-tone={tone} data-fate={fate} style={{ background: colour }} />
        {text}
      </li>
    ))}
  </ul>
);
