import { lazy, type ReactNode, Suspense } from 'react';
import { type RelationView, routes, type ServiceView } from '#libs/contract';
import { serviceCondition } from '#libs/notation';
import { everyItem, useInScope } from '../live/reads';
import { useOffers } from '../parts/action';
import { ScopedLink } from '../parts/links';
import { State } from '../parts/marks';
import { Empty, Loaded, Loading, Page, Section } from '../parts/page';
import { byId, type Column, Table } from '../parts/table';
import { pathOf } from '../shell/scope';

const Graph = lazy(() => import('./graph'));

type Deployment = Readonly<{ project: string; services: readonly ServiceView[]; relations: readonly RelationView[] }>;

const troubleOf = ({ units }: ServiceView): string | undefined => {
  const unit = units.find(({ state }) => state === 'error') ?? units.find(({ reason }) => reason !== null);
  return unit && `${unit.name}: ${unit.reason ?? ''}`;
};

const COLUMNS: readonly Column<ServiceView>[] = [
  {
    title: 'Name',
    cell: ({ project, name }) => <ScopedLink path={pathOf('services', project, name)}>{name}</ScopedLink>,
    order: ({ name }) => name,
  },
  {
    title: 'State',
    cell: (service) => <State is={serviceCondition(service)} note={service.exposed ? 'exposed' : ''} />,
  },
  { title: 'Units', cell: ({ units }) => units.length, kind: 'figure', widthRem: 5 },
  { title: 'Charm', cell: ({ charm }) => charm, kind: 'minor' },
  { title: 'Doing', cell: troubleOf, kind: 'minor prose', widthRem: 24 },
];

const Deployed = ({ project, services, relations }: Deployment): ReactNode => (
  <Section title={`In the project ${project}`}>
    <Suspense fallback={<Loading />}>
      <Graph services={services} relations={relations} />
    </Suspense>
    <Table label={`Services of ${project}`} rows={services} columns={COLUMNS} keyOf={byId} />
  </Section>
);

export function ServicesPage(): ReactNode {
  const mayDeploy = useOffers()(routes.deploy);
  const read = useInScope('services', async (client, query, signal): Promise<Deployment[]> => {
    const services = await everyItem(client, routes.listServices, { query, signal });
    const relations = services.length > 0 ? await everyItem(client, routes.listRelations, { query, signal }) : [];
    return [...new Set(services.map(({ project }) => project))].map((project) => ({
      project,
      services: services.filter((each) => each.project === project),
      relations: relations.filter((each) => each.project === project),
    }));
  });
  return (
    <Page title="Services">
      <Loaded read={read}>
        {(all) =>
          all.length > 0 ? (
            all.map((each) => <Deployed key={each.project} {...each} />)
          ) : (
            <Empty title="No services" command={mayDeploy && 'drover deploy examples/charms/blog'}>
              A service is a charm that runs on instances, and that relations connect to other services.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
