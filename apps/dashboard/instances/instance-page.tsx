import type { ReactNode } from 'react';
import { NavLink, useParams } from 'react-router';
import { type InstanceView, type Route, routes } from '#libs/contract';
import { INSTANCE_TONES, instanceCondition, marks, progressOf } from '#libs/notation';
import { useCall } from '../live/reads';
import { ScopedLink } from '../parts/links';
import { Progress, State } from '../parts/marks';
import { Loaded, Notice, Page } from '../parts/page';
import { useMay } from '../session/session';
import { type Address, pathOf, useScope } from '../shell/scope';
import { InstanceActions } from './actions';
import { Backups } from './backups';
import { Console } from './console';
import { Screen } from './screen';
import { Snapshots } from './snapshots';
import { Summary } from './summary';
import { Timeline } from './timeline';
import { Volumes } from './volumes';

type Tab = Readonly<{
  name: string;
  needs: Route;
  hasPast?: true;
  view: (props: Readonly<{ instance: InstanceView }>) => ReactNode;
}>;

const TABS: Readonly<Record<string, Tab>> = {
  '': { name: 'Summary', needs: routes.getInstance, hasPast: true, view: Summary },
  screen: { name: 'Screen', needs: routes.screen, view: Screen },
  console: { name: 'Console', needs: routes.console, view: Console },
  story: { name: 'Story', needs: routes.instanceStory, hasPast: true, view: Timeline },
  volumes: { name: 'Volumes', needs: routes.listVolumes, hasPast: true, view: Volumes },
  snapshots: { name: 'Snapshots', needs: routes.listSnapshots, view: Snapshots },
  backups: { name: 'Backups', needs: routes.listBackups, hasPast: true, view: Backups },
};

const DISK_WORK: Readonly<Record<string, string>> = {
  move: 'Its disks are being moved.',
  restore: 'Its disks are being restored from a backup.',
  import: 'Its disks are being imported.',
  'instant-restore': 'Its disks are being copied in from a backup.',
};

function StatusLine({ instance }: Readonly<{ instance: InstanceView }>): ReactNode {
  const { state, reason, migration, progress } = instance;
  if (!migration && progress) return <Notice tone="busy">{progressOf({ progress })}</Notice>;
  const work = instance.job === 'move' || reason === null ? DISK_WORK[instance.job ?? ''] : undefined;
  if (!migration && work) return <Notice tone="busy">{work}</Notice>;
  if (!migration) return reason !== null && <Notice tone={INSTANCE_TONES[state]}>{reason}</Notice>;
  const percent = Math.floor(migration.percent ?? 0);
  return (
    <Progress label="Migration" value={percent} of={100} tone="busy">
      <strong>Moving to {migration.to}</strong>
      <span className="quiet">{migration.percent === null ? (reason ?? migration.phase) : `${percent}% sent`}</span>
    </Progress>
  );
}

function Shown({ instance, address }: Readonly<{ instance: InstanceView; address: Address }>): ReactNode {
  const { tab = '' } = useParams();
  const { at, linkTo } = useScope();
  const may = useMay();
  const tabs = Object.entries(TABS).filter(([, { needs, hasPast }]) => may(needs) && (hasPast ?? at === undefined));
  const View = tabs.find(([path]) => path === tab)?.[1].view ?? Summary;
  const home = pathOf('instances', address.query.project ?? '', address.ref);
  const caveats = marks({ simulated: instance.driver === 'sim', stale: instance.stale });
  return (
    <Page
      title={instance.name}
      above={<ScopedLink path="/instances">All instances</ScopedLink>}
      beside={<State is={instanceCondition(instance)} note={caveats} />}
      actions={<InstanceActions instance={instance} />}
    >
      <StatusLine instance={instance} />
      <nav className="tabs" aria-label="Instance">
        {tabs.map(([path, { name }]) => (
          <NavLink key={path} end to={linkTo(path === '' ? home : `${home}/${path}`)}>
            {name}
          </NavLink>
        ))}
      </nav>
      <View instance={instance} />
    </Page>
  );
}

export function InstancePage({ address }: Readonly<{ address: Address }>): ReactNode {
  const read = useCall(routes.getInstance, address);
  // A name may pass to another instance, which must not inherit a question that was asked about this one.
  return <Loaded read={read}>{(instance) => <Shown key={instance.id} instance={instance} address={address} />}</Loaded>;
}
