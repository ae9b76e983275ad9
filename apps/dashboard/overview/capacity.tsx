import { type ReactNode, useMemo } from 'react';
import { type HostView, type InventoryRow, routes } from '#libs/contract';
import { type Condition, hostCondition, instanceCondition, mebibytes } from '#libs/notation';
import { coresOf } from '../hosts/load';
import { useCall } from '../live/reads';
import { ScopedLink } from '../parts/links';
import { count, Meter } from '../parts/marks';
import { Section } from '../parts/page';
import { useMay } from '../session/session';
import { useScope } from '../shell/scope';

export type FleetProps = Readonly<{ hosts: readonly HostView[]; instances: readonly InventoryRow[] }>;

type ShareProps = Readonly<{ name: string; used: number; of: number | undefined; write: (amount: number) => string }>;

const Share = ({ name, used, of, write }: ShareProps): ReactNode => (
  <div className="card figure-card">
    <h3>{name}</h3>
    <p className="headline">
      {write(used)} {of !== undefined && <span className="quiet">of {write(of)}</span>}
    </p>
    {of !== undefined && <Meter label={name} value={used} of={of} />}
    <p className="quiet">{of === undefined ? 'No quota' : `${write(Math.max(0, of - used))} free`}</p>
  </div>
);

type Tallied = Condition & Readonly<{ amount: number }>;

function tallyOf<T extends Readonly<{ state: string }>>(
  things: readonly T[],
  conditionOf: (thing: T) => Condition,
): Tallied[] {
  const byState = new Map<string, Condition & { amount: number }>();
  for (const thing of things) {
    const tallied = byState.get(thing.state);
    if (tallied) tallied.amount += 1;
    else byState.set(thing.state, { ...conditionOf(thing), amount: 1 });
  }
  return [...byState.values()].sort((a, b) => b.amount - a.amount);
}

type TallyProps = Readonly<{ name: string; path: string; states: readonly Tallied[] }>;

const Tally = ({ name, path, states }: TallyProps): ReactNode => (
  <div className="card figure-card">
    <h3>{name}</h3>
    <p className="headline">{count(sum(states, ({ amount }) => amount))}</p>
    <div className="bar">
      {states.map(({ text, tone, amount }) => (
        <div key={text} data-tone={tone} style={{ flex: amount }} />
      ))}
    </div>
    <p className="tally">
      {states.map(({ text, tone, amount }) => (
        <ScopedLink key={text} className="state" data-tone={tone} path={path} params={{ state: text }}>
          {count(amount)} {text}
        </ScopedLink>
      ))}
    </p>
  </div>
);

const sum = <T,>(things: readonly T[], amountOf: (thing: T) => number): number =>
  things.reduce((total, thing) => total + amountOf(thing), 0);

/** What a cordoned host has left is no room for anything. */
function Room({ hosts }: Readonly<{ hosts: readonly HostView[] }>): ReactNode {
  const up = hosts.filter(({ state }) => state === 'up');
  const memoryMiB = sum(up, (host) => (host.cordoned || host.shuttingDown ? host.usedMemoryMiB : host.memoryMiB));
  const cores = sum(up, (host) => (host.cordoned || host.shuttingDown ? host.usedCores : coresOf(host)));
  return (
    <>
      <Share name="Memory" used={sum(up, (host) => host.usedMemoryMiB)} of={memoryMiB} write={mebibytes} />
      <Share name="Cores" used={sum(up, (host) => host.usedCores)} of={cores} write={count} />
      <Tally name="Hosts" path="/hosts" states={tallyOf(hosts, hostCondition)} />
    </>
  );
}

function Quota({ project, instances }: Readonly<{ project: string; instances: readonly InventoryRow[] }>): ReactNode {
  const { at } = useScope();
  const quota = useCall(routes.getProject, { ref: project, query: { at } }).data?.quota;
  return (
    <>
      <Share name="Memory" used={sum(instances, (each) => each.memoryMiB)} of={quota?.memoryMiB} write={mebibytes} />
      <Share name="Cores" used={sum(instances, (each) => each.cores)} of={quota?.cores} write={count} />
    </>
  );
}

export function Capacity({ hosts, instances }: FleetProps): ReactNode {
  const seesHosts = useMay()(routes.listHosts);
  const { project = 'default' } = useScope();
  const states = useMemo(() => tallyOf(instances, instanceCondition), [instances]);
  return (
    <Section title="Capacity">
      <div className="figures">
        {seesHosts ? <Room hosts={hosts} /> : <Quota project={project} instances={instances} />}
        <Tally name="Instances" path="/instances" states={states} />
      </div>
    </Section>
  );
}
