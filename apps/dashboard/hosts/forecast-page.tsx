import { X } from 'lucide-react';
import type { ReactNode } from 'react';
import { type ForecastView, type HostView, type MoveView, routes, type StrandedView } from '#libs/contract';
import { type Condition, toned } from '#libs/notation';
import { useCall, useInventory } from '../live/reads';
import { HostMap, Legend } from '../map/host-map';
import { forecastTiles, tilesByHost } from '../map/host-tiles';
import { HostLink, InstanceLink, ScopedLink } from '../parts/links';
import { counted, State } from '../parts/marks';
import { Empty, Loaded, Notice, Page, Section } from '../parts/page';
import { type Column, Table } from '../parts/table';
import { useScope, useSearch } from '../shell/scope';

const KEYS = [
  { text: 'would leave', fate: 'leaves' },
  { text: 'would arrive', fate: 'arrives' },
  { text: 'has nowhere to go', fate: 'broken' },
  { text: 'does not fail over', fate: 'unprotected' },
];

type Outcome = (MoveView | StrandedView) & Readonly<{ fate: Condition }>;

const COLUMNS: readonly Column<Outcome>[] = [
  { title: 'Instance', cell: (row) => <InstanceLink to={{ ...row, name: row.instance }} />, widthRem: 12 },
  { title: 'On', cell: ({ from }) => <HostLink name={from} />, kind: 'minor', widthRem: 10 },
  { title: 'Outcome', cell: ({ fate }) => <State is={fate} />, kind: 'minor', widthRem: 12 },
  { title: 'Where, or why not', cell: (row) => ('to' in row ? <HostLink name={row.to} /> : row.reason), kind: 'prose' },
];

const keyOf = ({ project, instance }: Outcome): string => `${project}/${instance}`;

const outcomesOf = ({ broken, unprotected, moves }: ForecastView): Outcome[] => [
  ...broken.map((row) => ({ ...row, fate: toned('bad', 'has nowhere to go') })),
  ...moves.map((row) => ({ ...row, fate: toned('good', 'starts again') })),
  ...unprotected.map((row) => ({
    ...row,
    fate: row.replacedBy === null ? toned('faint', 'does not fail over') : toned('busy', 'is replaced'),
  })),
];

function Verdict({ forecast }: Readonly<{ forecast: ForecastView }>): ReactNode {
  const { moves, broken, unprotected, needsOperator, survives } = forecast;
  const down = unprotected.filter(({ replacedBy }) => replacedBy === null).length;
  const replaced = unprotected.length - down;
  const parts = [
    moves.length > 0 && `${counted(moves.length, 'instance')} would start again elsewhere.`,
    broken.length > 0 && `${counted(broken.length, 'instance')} would have nowhere to go.`,
    replaced > 0 && `${counted(replaced, 'group member')} would be replaced by new ones.`,
    down > 0 && `${counted(down, 'instance')} would not fail over, and stay down.`,
    needsOperator !== null && `The moves would wait for your fence: ${needsOperator}.`,
  ];
  const tone = !survives ? 'bad' : unprotected.length > 0 ? 'busy' : 'good';
  return <Notice tone={tone}>{parts.filter(Boolean).join(' ') || 'No instance would be affected.'}</Notice>;
}

type Props = Readonly<{ hosts: readonly HostView[]; dead: readonly string[] }>;

function Victims({ hosts, dead }: Props): ReactNode {
  const [, set] = useSearch();
  const choose = (names: readonly string[]): void => set({ dies: names.join(',') });
  return (
    <div className="filters">
      {dead.map((name) => (
        <button key={name} aria-label={`Spare ${name}`} onClick={() => choose(dead.filter((other) => other !== name))}>
          {name}
          <X />
        </button>
      ))}
      <select aria-label="Another host that dies" value="" onChange={({ target }) => choose([...dead, target.value])}>
        <option value="">And also…</option>
        {hosts.map(({ name }) => !dead.includes(name) && <option key={name}>{name}</option>)}
      </select>
    </div>
  );
}

function Forecast({ hosts, dead }: Props): ReactNode {
  const instances = useInventory().data ?? [];
  return (
    <Loaded read={useCall(routes.forecast, { body: { hosts: dead } })}>
      {(forecast) => {
        const outcomes = outcomesOf(forecast);
        return (
          <>
            <Verdict forecast={forecast} />
            <Section title="Map" beside={<Legend keys={KEYS} />}>
              <HostMap cards={forecastTiles(tilesByHost(hosts, instances), dead, forecast)} />
            </Section>
            {outcomes.length > 0 && (
              <Section title="Each instance">
                <Table label="Outcomes" rows={outcomes} columns={COLUMNS} keyOf={keyOf} />
              </Section>
            )}
          </>
        );
      }}
    </Loaded>
  );
}

export function ForecastPage({ hosts, dead }: Props): ReactNode {
  const { at } = useScope();
  return (
    <Page
      title={dead.length === 1 ? `What if ${dead.join()} dies?` : `What if ${dead.length} hosts die?`}
      above={<ScopedLink path="/hosts">All hosts</ScopedLink>}
      beside={<span className="quiet">The plan that a failover would follow. Nothing is changed.</span>}
    >
      <Victims hosts={hosts} dead={dead} />
      {at === undefined ? (
        <Forecast hosts={hosts} dead={dead} />
      ) : (
        <Empty title="A forecast is of the present">Go back to now to see it.</Empty>
      )}
    </Page>
  );
}
