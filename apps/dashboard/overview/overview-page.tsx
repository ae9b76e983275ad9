import { type ReactNode, useMemo } from 'react';
import { NoHosts } from '../hosts/hosts-page';
import { CreateLink, NoInstances } from '../instances/instances-page';
import { useHosts, useInventory } from '../live/reads';
import { HostMap, Legend } from '../map/host-map';
import { tilesByHost } from '../map/host-tiles';
import { Loaded, Page, Section } from '../parts/page';
import { useIsAdmin } from '../session/session';
import { useScope } from '../shell/scope';
import { Attention } from './attention';
import { BackupRisks } from './backup-risks';
import { Capacity, type FleetProps } from './capacity';

const KEYS = [
  { text: 'running', tone: 'good' },
  { text: 'changing or waiting', tone: 'busy' },
  { text: 'in trouble', tone: 'bad' },
  { text: 'at rest', tone: 'faint' },
];

function Fleet({ hosts, instances }: FleetProps): ReactNode {
  const isAdmin = useIsAdmin();
  const { at } = useScope();
  const cards = useMemo(() => tilesByHost(hosts, instances), [hosts, instances]);
  return (
    <>
      <Capacity hosts={hosts} instances={instances} />
      {at === undefined && <BackupRisks />}
      <Section title="Map" beside={cards.length > 0 && <Legend keys={KEYS} />}>
        {isAdmin && hosts.length === 0 && <NoHosts />}
        {cards.length > 0 ? <HostMap cards={cards} /> : !isAdmin && <NoInstances />}
      </Section>
    </>
  );
}

export function OverviewPage(): ReactNode {
  const { at } = useScope();
  const [hostsRead, inventory] = [useHosts(), useInventory()];
  return (
    <Page title="Overview" actions={<CreateLink />}>
      {at === undefined && <Attention />}
      <Loaded read={hostsRead}>
        {(hosts) => <Loaded read={inventory}>{(instances) => <Fleet hosts={hosts} instances={instances} />}</Loaded>}
      </Loaded>
    </Page>
  );
}
