import { type ReactNode, useState } from 'react';
import { type Concern, routes } from '#libs/contract';
import { useCall } from '../live/reads';
import { ScopedLink } from '../parts/links';
import { Loaded, Notice, Section } from '../parts/page';
import { pathOf, useScope } from '../shell/scope';

const FEW = 5;

function pathTo({ kind, name, project = '' }: Concern): string | undefined {
  if (name === null) return undefined;
  if (kind === 'host' || kind === 'pool') return pathOf(`${kind}s`, name);
  return kind === 'unit' ? pathOf('services', project, name.replace(/\/.*/, '')) : pathOf(`${kind}s`, project, name);
}

function Concerns({ concerns, isCut }: Readonly<{ concerns: readonly Concern[]; isCut: boolean }>): ReactNode {
  const [isWhole, setWhole] = useState(false);
  if (concerns.length === 0 && !isCut) return <Notice tone="good">Nothing needs attention.</Notice>;
  const more = concerns.length > FEW && (
    <button className="plain" aria-expanded={isWhole} onClick={() => setWhole(!isWhole)}>
      {isWhole ? 'Show fewer' : `Show ${concerns.length - FEW} more`}
    </button>
  );
  return (
    <Section title="Needs attention" beside={more}>
      <ul className="concerns card">
        {(isWhole ? concerns : concerns.slice(0, FEW)).map((concern, index) => {
          const path = pathTo(concern);
          return (
            <li key={index}>
              <span className="quiet">{concern.kind}</span>
              <span>{path && <ScopedLink path={path}>{concern.name}</ScopedLink>}</span>
              <span>{concern.detail}</span>
            </li>
          );
        })}
      </ul>
      {isCut && <p className="quiet">More needs attention than is listed here.</p>}
    </Section>
  );
}

export function Attention(): ReactNode {
  const { project } = useScope();
  const isShown = (concern: Concern): boolean => project === undefined || (concern.project ?? project) === project;
  return (
    <Loaded read={useCall(routes.getCluster)}>
      {({ attention, moreAttention }) => <Concerns concerns={attention.filter(isShown)} isCut={moreAttention} />}
    </Loaded>
  );
}
