import { type ReactNode, useState } from 'react';
import { routes, type ServiceView, unitActionRoute, unitActions, type UnitView } from '#libs/contract';
import { aside, toned, unitCondition, workloadCondition } from '#libs/notation';
import { useCall } from '../live/reads';
import { Action, useOffers } from '../parts/action';
import { Report } from '../parts/dialog';
import { ChoiceField } from '../parts/form';
import { InstanceLink } from '../parts/links';
import { State, Time } from '../parts/marks';
import { Empty, Loaded, Output } from '../parts/page';
import { byId, type Column, Table } from '../parts/table';
import { type Address, addressOf } from '../shell/scope';

const RESOLVED = unitActionRoute('resolved', unitActions.resolved);

type Target = Address & Readonly<{ name: string }>;

function Hooks({ target }: Readonly<{ target: Target }>): ReactNode {
  return (
    <Loaded read={useCall(routes.unitLog, target)}>
      {({ items }) =>
        items.length === 0 ? (
          <Empty title="No hook has printed anything" />
        ) : (
          items.toReversed().map(({ hook, remote, at, error, output }, index) => (
            <div key={items.length - index} className="hook">
              <div className="spread">
                <State is={toned(error === null ? 'good' : 'bad', hook + aside(remote ?? ''))} note={error ?? ''} />
                <span className="quiet">
                  <Time of={at} />
                </span>
              </div>
              {output !== '' && <Output label={`What ${hook} printed`}>{output}</Output>}
            </div>
          ))
        )
      }
    </Loaded>
  );
}

function Controls({ service, unit }: Readonly<{ service: ServiceView; unit: UnitView }>): ReactNode {
  const [isLogOpen, setLogOpen] = useState(false);
  const target = { ...addressOf(service), name: unit.name.replace(/.*\//, '') };
  return (
    <div className="buttons">
      {unit.state === 'error' && (
        <Action
          route={RESOLVED}
          label="Resolve"
          look="primary"
          question={`Resolve ${unit.name}?`}
          effect={unit.reason ?? undefined}
          request={(values) => ({ ...target, body: { retry: values.text('retry') === 'yes' } })}
        >
          <ChoiceField name="retry" label="The hook that failed">
            <option value="yes">Run it again</option>
            <option value="no">Skip it</option>
          </ChoiceField>
        </Action>
      )}
      {useOffers()(routes.unitLog) && <button onClick={() => setLogOpen(true)}>Log</button>}
      {!unit.removing && unit.container === null && (
        <Action
          route={routes.removeUnit}
          label="Remove"
          look="destructive"
          question={`Remove ${unit.name}?`}
          effect="If its instance was made for it, that is destroyed too, with its disks."
          request={() => target}
        />
      )}
      {isLogOpen && (
        <Report title={`Hooks of ${unit.name}, newest to oldest`} isWide onClose={() => setLogOpen(false)}>
          <Hooks target={target} />
        </Report>
      )}
    </div>
  );
}

function messageOf(unit: UnitView): ReactNode {
  const workload = workloadCondition(unit);
  return unit.trouble?.detail ?? unit.reason ?? (workload && <State is={workload} note={unit.workload?.message} />);
}

export function Units({ service }: Readonly<{ service: ServiceView }>): ReactNode {
  const { project, units } = service;
  const columns: readonly (Column<UnitView> | false)[] = [
    { title: 'Unit', cell: ({ name }) => name, widthRem: 7 },
    { title: 'State', cell: (unit) => <State is={unitCondition(unit)} />, kind: 'minor', widthRem: 7 },
    {
      title: 'Instance',
      cell: ({ instance }) => instance && <InstanceLink to={{ project, name: instance }} />,
      kind: 'minor',
      widthRem: 9,
    },
    { title: 'Message', cell: messageOf, kind: 'prose' },
    { title: 'Reachable at', cell: ({ reachableAt }) => reachableAt.join(', '), kind: 'minor prose', widthRem: 12 },
    useOffers()(routes.unitLog) && {
      title: 'Actions',
      cell: (unit) => <Controls service={service} unit={unit} />,
      kind: 'controls',
      widthRem: 15,
    },
  ];
  return (
    <Table label="Units" rows={units} columns={columns} keyOf={byId}>
      <Empty title="No units">
        {service.subordinate && 'A subordinate gets its units by being related to another service.'}
      </Empty>
    </Table>
  );
}
