import type { ComponentProps, ReactNode } from 'react';
import { Link } from 'react-router';
import { type BackupView, type InstanceView, routes, type VolumeView } from '#libs/contract';
import { useMay } from '../session/session';
import { pathOf, useScope } from '../shell/scope';

type Props = Omit<ComponentProps<typeof Link>, 'to'> &
  Readonly<{ path: string; params?: Readonly<Record<string, string | undefined>> }>;

/** It stays in the same project, and at the same moment. */
export const ScopedLink = ({ path, params, ...rest }: Props): ReactNode => (
  <Link to={useScope().linkTo(path, params)} {...rest} />
);

type Owned = Readonly<{ project: string; name: string; id?: string }>;

/** An instance's name is free again once it is destroyed, so its id is the better way to it. */
export const instancePath = ({ project, name, id }: Owned): string => pathOf('instances', project, id ?? name);

export const volumePath = ({ project, name, id }: Owned): string => pathOf('volumes', project, id ?? name);

export const restoredPath = (restored: InstanceView | VolumeView): string =>
  'driver' in restored ? instancePath(restored) : volumePath(restored);

/** One of the control plane is in no project. */
export const backupPath = ({ project, id }: BackupView): string =>
  project === null ? pathOf('backups', id) : pathOf('backups', project, id);

export const planPath = ({ project, name }: Owned): string => pathOf('backup-plans', project, name);

export const storePath = (name: string): string => pathOf('stores', name);

export const InstanceLink = ({ to }: Readonly<{ to: Owned }>): ReactNode => (
  <ScopedLink path={instancePath(to)}>{to.name}</ScopedLink>
);

export const GroupLink = ({ to }: Readonly<{ to: Owned }>): ReactNode => (
  <ScopedLink path={pathOf('groups', to.project, to.name)}>{to.name}</ScopedLink>
);

export const HostLink = ({ name }: Readonly<{ name: string }>): ReactNode =>
  useMay()(routes.getHost) ? <ScopedLink path={pathOf('hosts', name)}>{name}</ScopedLink> : name;

export const StoreLink = ({ name }: Readonly<{ name: string }>): ReactNode => (
  <ScopedLink path={storePath(name)}>{name}</ScopedLink>
);

export const PoolLink = ({ name }: Readonly<{ name: string }>): ReactNode => (
  <ScopedLink path={pathOf('pools', name)}>{name}</ScopedLink>
);
