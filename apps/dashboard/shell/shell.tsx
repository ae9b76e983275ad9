import { useIsFetching } from '@tanstack/react-query';
import {
  ArchiveRestore,
  Box,
  Boxes,
  ChartColumn,
  Database,
  HardDrive,
  Hourglass,
  LayoutGrid,
  LogOut,
  ScrollText,
  Server,
  Trash2,
  Waypoints,
} from 'lucide-react';
import { type ReactNode, Suspense, useEffect, useRef } from 'react';
import { Link, Outlet, useLocation } from 'react-router';
import { routes } from '#libs/contract';
import { BACKUP_TABS } from '../backups/section';
import type { QueryKind } from '../live/live';
import { useList } from '../live/reads';
import { useLink } from '../live/use-link';
import mark from '../mark.svg';
import { Loading } from '../parts/page';
import { useMay, useSession } from '../session/session';
import { ErrorBoundary } from './error-boundary';
import { useScope, useSearch } from './scope';
import { ThemeSwitch } from './theme';
import { TimeSlider } from './time-slider';
import { useScroll } from './use-scroll';

const SECTIONS = [
  { name: 'Overview', path: '/', icon: LayoutGrid, needs: routes.getInventory },
  { name: 'Instances', path: '/instances', icon: Box, needs: routes.getInventory },
  { name: 'Hosts', path: '/hosts', icon: Server, needs: routes.listHosts },
  { name: 'Groups', path: '/groups', icon: Boxes, needs: routes.listGroups },
  { name: 'Services', path: '/services', icon: Waypoints, needs: routes.listServices },
  { name: 'Volumes', path: '/volumes', icon: HardDrive, needs: routes.listVolumes },
  { name: 'Pools', path: '/pools', icon: Database, needs: routes.listPools },
  { name: 'Backups', path: '/backups', icon: ArchiveRestore, needs: routes.listBackups },
  { name: 'Jobs', path: '/jobs', icon: Hourglass, needs: routes.listJobs },
  { name: 'Trash', path: '/trash', icon: Trash2, needs: routes.listTrash },
  { name: 'Usage', path: '/usage', icon: ChartColumn, needs: routes.getUsage },
  { name: 'Events', path: '/events', icon: ScrollText, needs: routes.listEvents },
] as const;

function sectionOf(pathname: string): string {
  const first = `/${pathname.split('/')[1] ?? ''}`;
  return first in BACKUP_TABS ? '/backups' : first;
}

function ProjectPicker(): ReactNode {
  const { caller } = useSession();
  const { project } = useScope();
  const [, set] = useSearch();
  const names = useList(routes.listProjects).data?.map(({ name }) => name) ?? [];
  return (
    <select aria-label="Project" value={project ?? ''} onChange={({ target }) => set({ project: target.value })}>
      {caller.project === null && <option value="">All projects</option>}
      {[...new Set(names.concat(project ?? []))].map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
}

function Sidebar(): ReactNode {
  const { caller, signOut } = useSession();
  const { linkTo } = useScope();
  const may = useMay();
  const current = sectionOf(useLocation().pathname);
  return (
    <header className="sidebar">
      <div className="brand">
        <img src={mark} alt="" />
        drover
      </div>
      {caller.role === 'admin' && <ProjectPicker />}
      <nav aria-label="Main">
        {SECTIONS.filter(({ needs }) => may(needs)).map(({ name, path, icon: Icon }) => (
          <Link key={path} to={linkTo(path)} aria-current={path === current ? 'page' : undefined}>
            <Icon />
            {name}
          </Link>
        ))}
      </nav>
      <div className="account">
        <div className="who">
          <strong>{caller.user}</strong>
          <span className="quiet">{caller.project === null ? caller.role : `${caller.role} in ${caller.project}`}</span>
        </div>
        <ThemeSwitch />
        <button className="icon" onClick={signOut} aria-label="Sign out" title="Sign out">
          <LogOut />
        </button>
      </div>
    </header>
  );
}

export function Shell(): ReactNode {
  const isLinked = useLink();
  const may = useMay();
  const { at } = useScope();
  const isReadingPast = useIsFetching({ queryKey: ['past' satisfies QueryKind] }) > 0;
  const place = useLocation().pathname.split('/').slice(0, 4).join('/');
  const main = useRef<HTMLElement>(null);
  const shown = useRef(place);
  useScroll(place);

  // As after a page load, the keyboard and a screen reader begin a new view at its top.
  useEffect(() => {
    if (shown.current === place) return;
    shown.current = place;
    if (!main.current?.contains(document.activeElement)) main.current?.focus({ preventScroll: true });
  }, [place]);

  return (
    <div className="shell" data-past={at !== undefined}>
      <button className="skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <Sidebar />
      <div className="stage">
        <div className="outage" role="alert">
          {!isLinked && 'The connection is lost, so this may be out of date. The page will catch up by itself.'}
        </div>
        <main ref={main} tabIndex={-1} aria-busy={isReadingPast}>
          <ErrorBoundary key={place}>
            <Suspense fallback={<Loading />}>
              <Outlet />
            </Suspense>
          </ErrorBoundary>
        </main>
        {may(routes.getInventory) && <TimeSlider isLinked={isLinked} />}
      </div>
    </div>
  );
}
