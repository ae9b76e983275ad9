import { isRefused } from '../decision';
import { differences } from '../differences';
import { findProjects } from '../tenancy/projects';
import { aboutHost, type HostRef, hostStream } from './find';
import type { HostOptions } from './host';

export type ChangeHost = HostRef & Readonly<{ changes: Partial<HostOptions> }>;

export const changeHost = aboutHost<ChangeHost>((host, { changes: asked }, cluster) => {
  const projects = asked.projects && findProjects(cluster, asked.projects, 'projects');
  if (projects && isRefused(projects)) return projects;
  const changes = differences<HostOptions>(host, { ...asked, projects });
  return changes ? [{ type: 'host.changed', stream: hostStream(host), data: { name: host.name, ...changes } }] : [];
});

export const cordonHost = aboutHost((host) =>
  host.cordoned ? [] : [{ type: 'host.cordoned', stream: hostStream(host), data: { name: host.name } }],
);
