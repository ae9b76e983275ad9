import { isRefused } from '../decision';
import { differences } from '../differences';
import { editLabels, type LabelEdits, type Merging } from '../labels';
import { findProjects } from '../tenancy/projects';
import { aboutHost, type HostRef, hostStream } from './find';
import type { HostOptions } from './host';

export type ChangeHost = HostRef &
  Merging &
  Readonly<{ changes: Partial<Omit<HostOptions, 'labels'> & Readonly<{ labels: LabelEdits | null }>> }>;

export const changeHost = aboutHost<ChangeHost>((host, { changes: asked, merge }, cluster) => {
  const projects = asked.projects && findProjects(cluster, asked.projects, 'projects');
  if (projects && isRefused(projects)) return projects;
  const edited = editLabels(host.labels, asked.labels, { merge });
  if (isRefused(edited)) return edited;
  const changes = differences<HostOptions>(host, { ...asked, ...edited, projects });
  return changes ? [{ type: 'host.changed', stream: hostStream(host), data: { name: host.name, ...changes } }] : [];
});

export const cordonHost = aboutHost((host) =>
  host.cordoned ? [] : [{ type: 'host.cordoned', stream: hostStream(host), data: { name: host.name } }],
);
