// One row gives an action its route, its OpenAPI entry, its command and its verb on the command line.
import type { CommandType, InstanceState } from '#libs/domain';
import { admins, members, type Route, type ShapeName } from './route';

export type Action = Readonly<{
  summary: string;
  command: CommandType;
  body?: ShapeName;
}>;

/** `awaits` is the state in which the action is complete. */
export type InstanceAction = Action & Readonly<{ awaits: InstanceState }>;

export const instanceActions = {
  start: { summary: 'Start a stopped, held or broken instance', command: 'StartInstance', awaits: 'running' },
  stop: {
    summary: 'Shut a guest down, and kill it if that takes too long',
    command: 'StopInstance',
    body: 'StopRequest',
    awaits: 'stopped',
  },
  restart: { summary: 'Stop a running instance and start it again', command: 'RestartInstance', awaits: 'running' },
  pause: { summary: "Freeze a guest, keeping it in its host's memory", command: 'PauseInstance', awaits: 'paused' },
  unpause: { summary: 'Unfreeze a paused guest', command: 'UnpauseInstance', awaits: 'running' },
  suspend: {
    summary: "Save a guest's memory to disk, and free its host",
    command: 'SuspendInstance',
    awaits: 'suspended',
  },
  resume: { summary: 'Continue a suspended guest from its saved memory', command: 'ResumeInstance', awaits: 'running' },
  migrate: {
    summary: 'Move an instance to another host, live if it is running',
    command: 'MigrateInstance',
    body: 'MigrateRequest',
    awaits: 'running',
  },
  'cancel-migration': {
    summary: 'Cancel a migration, and leave the guest where it is',
    command: 'CancelMigration',
    awaits: 'running',
  },
} as const satisfies Record<string, InstanceAction>;

export const hostActions = {
  cordon: { summary: 'Stop placing new instances on a host', command: 'CordonHost' },
  drain: { summary: 'Cordon a host, and migrate its instances away', command: 'DrainHost', body: 'DrainRequest' },
  uncordon: { summary: 'End a drain, and place instances on a host again', command: 'UncordonHost' },
  fence: { summary: 'Declare that a silent host is off. Be sure that it is', command: 'FenceHost' },
} as const satisfies Record<string, Action>;

export const groupActions = {
  'destroy-instances': {
    summary: 'Destroy chosen members, and lower the size to match',
    command: 'DestroyMembers',
    body: 'DestroyMembersRequest',
  },
  free: { summary: 'Forget a group, and leave its members running', command: 'FreeGroup' },
  pause: { summary: "Pause a group's update", command: 'PauseGroup' },
  resume: { summary: 'Continue an update or a repair that has stopped', command: 'ResumeGroup' },
} as const satisfies Record<string, Action>;

export const unitActions = {
  resolved: {
    summary: "Clear a unit's error after a failed hook",
    command: 'ResolveUnit',
    body: 'ResolvedRequest',
  },
  'debug-hooks': { summary: "Run a unit's hooks by hand, in a shell", command: 'DebugUnit', body: 'DebugHooksRequest' },
  assign: { summary: 'Put an unassigned unit on an instance', command: 'AssignUnit', body: 'AssignRequest' },
  unassign: { summary: 'Stop a unit, and take it off its relations and its instance', command: 'UnassignUnit' },
} as const satisfies Record<string, Action>;

export type InstanceVerb = keyof typeof instanceActions;

type ActionRoute<View> = Omit<Route, 'body' | 'response'> & Readonly<{ body: ShapeName; response: View }>;
type InProject<View> = ActionRoute<View> & Readonly<{ query: 'ProjectQuery' }>;

export const instanceActionRoute = (
  verb: string,
  { summary, body = 'EmptyRequest' }: Action,
): InProject<'InstanceView'> =>
  members.post(`/v1/instances/:ref/${verb}`, summary, { query: 'ProjectQuery', body, response: 'InstanceView' });

export const hostActionRoute = (verb: string, { summary, body = 'EmptyRequest' }: Action): ActionRoute<'HostView'> =>
  admins.post(`/v1/hosts/:ref/${verb}`, summary, { body, response: 'HostView' });

export const groupActionRoute = (verb: string, { summary, body = 'EmptyRequest' }: Action): InProject<'GroupView'> =>
  members.post(`/v1/groups/:ref/${verb}`, summary, { query: 'ProjectQuery', body, response: 'GroupView' });

export const unitActionRoute = (verb: string, { summary, body = 'EmptyRequest' }: Action): InProject<'UnitView'> =>
  members.post(`/v1/services/:ref/units/:name/${verb}`, summary, { query: 'ProjectQuery', body, response: 'UnitView' });
