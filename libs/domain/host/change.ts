import { differences } from '../differences';
import { aboutHost, type HostRef, hostStream } from './find';
import type { HostOptions } from './host';

export type ChangeHost = HostRef & Readonly<{ changes: Partial<HostOptions> }>;

export const changeHost = aboutHost<ChangeHost>((host, command) => {
  const changes = differences<HostOptions>(host, command.changes);
  return changes ? [{ type: 'host.changed', stream: hostStream(host), data: { name: host.name, ...changes } }] : [];
});

export const cordonHost = aboutHost((host) =>
  host.cordoned ? [] : [{ type: 'host.cordoned', stream: hostStream(host), data: { name: host.name } }],
);
