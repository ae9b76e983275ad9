import { differences } from '../../basics/differences';
import { editLabels, type LabelEdits, type Merging } from '../../basics/labels';
import { isRefused } from '../../basics/refusal';
import { hostFact, type HostOptions, hostStream } from '../../entities/host/host';
import { findProjects } from '../tenancy/projects';
import { aboutHost } from './find';

type ChangeHost = Merging &
  Readonly<{ changes: Partial<Omit<HostOptions, 'labels'> & Readonly<{ labels: LabelEdits | null }>> }>;

export const changeHost = aboutHost<ChangeHost>((host, { changes: asked, merge }, cluster) => {
  const projects = asked.projects && findProjects(cluster, asked.projects, 'projects');
  if (projects && isRefused(projects)) return projects;
  const edited = editLabels(host.labels, asked.labels, { merge });
  if (isRefused(edited)) return edited;
  const changes = differences<HostOptions>(host, { ...asked, ...edited, projects });
  return changes ? [{ type: 'host.changed', stream: hostStream(host), data: { name: host.name, ...changes } }] : [];
});

export const cordonHost = aboutHost((host) => (host.cordoned ? [] : [hostFact('host.cordoned', host)]));
