import { Fragment, type ReactNode } from 'react';
import { type ClusterView, routes } from '#libs/contract';
import { useCall } from '../live/reads';
import { InstanceLink, ScopedLink } from '../parts/links';
import { count, counted } from '../parts/marks';
import { Notice, Section } from '../parts/page';
import { useIsAdmin } from '../session/session';
import { useScope } from '../shell/scope';
import { StoreWarnings } from '../stores/warnings';

const MOST_NAMED = 8;

type Coverage = ClusterView['backups'];

type Gap = Readonly<{ instances: Coverage['uncovered']; amount: number; isExact: boolean }>;

/** The gateway counts all that the token may see, and lists just the oldest. So an admin's choice of project may miss some. */
function gapIn({ uncovered, uncoveredCount }: Coverage, chosen: string | undefined): Gap {
  if (chosen === undefined) return { instances: uncovered, amount: uncoveredCount, isExact: true };
  const instances = uncovered.filter(({ project }) => project === chosen);
  return { instances, amount: instances.length, isExact: uncovered.length === uncoveredCount };
}

const Uncovered = ({ instances, amount, isExact }: Gap): ReactNode => (
  <Notice tone="busy">
    <strong>
      No <ScopedLink path="/backup-plans">backup plan</ScopedLink> covers {!isExact && 'at least '}
      {counted(amount, 'instance')}
    </strong>
    <div>
      {instances.slice(0, MOST_NAMED).map((instance, index) => (
        <Fragment key={`${instance.project}/${instance.name}`}>
          {index > 0 && ', '}
          <InstanceLink to={instance} />
        </Fragment>
      ))}
      {amount > MOST_NAMED && ` and ${count(amount - MOST_NAMED)} more`}
    </div>
  </Notice>
);

export function BackupRisks(): ReactNode {
  const { project } = useScope();
  const isAdmin = useIsAdmin();
  const { backups: coverage, attention = [] } = useCall(routes.getCluster).data ?? {};
  if (!coverage) return null;
  // What needs attention is on the page already.
  const unsaid = coverage.warnings.filter(
    ({ store, detail }) => !attention.some((concern) => concern.name === store && concern.detail === detail),
  );
  const gap = gapIn(coverage, isAdmin ? project : undefined);
  const byStore = [...Map.groupBy(unsaid, ({ store }) => store)];
  return (
    (gap.amount > 0 || byStore.length > 0) && (
      <Section title="Backups">
        {gap.amount > 0 && <Uncovered {...gap} />}
        {byStore.map(([store, warnings]) => (
          <StoreWarnings key={store} store={store} warnings={warnings.map(({ detail }) => detail)} />
        ))}
      </Section>
    )
  );
}
