import type { ReactNode } from 'react';
import { NavLink } from 'react-router';
import { Page } from '../parts/page';
import { useScope } from '../shell/scope';

export const BACKUP_TABS = { '/backups': 'Backups', '/backup-plans': 'Plans', '/stores': 'Stores' } as const;

type Props = Readonly<{ title: string; actions: ReactNode; children: ReactNode }>;

/** Backups, their plans and their stores share one place in the sidebar. */
export function BackupsSection({ children, ...page }: Props): ReactNode {
  const { linkTo } = useScope();
  return (
    <Page {...page}>
      <nav className="tabs" aria-label="Backups">
        {Object.entries(BACKUP_TABS).map(([path, name]) => (
          <NavLink key={path} to={linkTo(path)}>
            {name}
          </NavLink>
        ))}
      </nav>
      {children}
    </Page>
  );
}
