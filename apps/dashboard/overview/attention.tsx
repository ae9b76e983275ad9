import { type ComponentProps, type ReactNode, useState } from 'react';
import { type Concern, routes } from '#libs/contract';
import { useCall } from '../live/reads';
import { ScopedLink } from '../parts/links';
import { withCommands } from '../parts/marks';
import { Loaded, Notice, Section } from '../parts/page';
import { pathOf, useScope } from '../shell/scope';

const FEW = 5;

function placeOf({ kind, project = '' }: Concern, name: string): ComponentProps<typeof ScopedLink> {
  if (kind === 'host' || kind === 'pool' || kind === 'store') return { path: pathOf(`${kind}s`, name) };
  if (kind === 'unit') return { path: pathOf('services', project, name.replace(/\/.*/, '')) };
  if (kind !== 'backup') return { path: pathOf(`${kind}s`, project, name) };
  // It is named for what it is of, which may be a volume, be gone, or be the control plane in no project.
  return { path: '/backups', params: project ? { q: `${name} ${project}` } : { q: name, project: undefined } };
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
          const { name } = concern;
          return (
            <li key={index}>
              <span className="quiet">{concern.kind}</span>
              <span>{name !== null && <ScopedLink {...placeOf(concern, name)}>{name}</ScopedLink>}</span>
              <span>{withCommands(concern.detail)}</span>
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
