// Who may call what. It is written out here, and not read from the contract, so that a slip there shows.
export const CALLERS = ['none', 'wrong', 'host', 'viewer', 'member', 'accountant', 'admin'] as const;
export type Caller = (typeof CALLERS)[number];

const only = (callers: readonly Caller[], routes: string) =>
  routes
    .trim()
    .split(/\s*[\n,]\s*/)
    .map((route) => [route, callers] as const);

export const ALLOWED: readonly (readonly [route: string, callers: readonly Caller[]])[] = [
  ...only(CALLERS, 'GET /healthz, GET /readyz, POST /v1/join, POST /v1/tickets/redeem'),
  ...only(['host', 'admin'], 'POST /v1/blobs, GET /v1/blobs/X, GET /v1/hooks/X/X, PUT /v1/hooks/X/X/output'),
  ...only(['accountant', 'admin'], 'GET /metrics'),
  ...only(
    ['viewer', 'member', 'accountant', 'admin'],
    `GET /v1/whoami, POST /v1/tickets, GET /v1/cluster, GET /v1/settings
     GET /v1/events, GET /v1/events/schema, GET /v1/usage, GET /v1/usage/series`,
  ),
  ...only(
    ['viewer', 'member', 'admin'],
    `GET /v1/instances, GET /v1/instances/X, GET /v1/instances/X/events, GET /v1/instances/X/explain
     GET /v1/instances/X/why, GET /v1/instances/X/snapshots, GET /v1/protection, GET /v1/diff, GET /v1/inventory
     GET /v1/groups, GET /v1/groups/X, GET /v1/groups/X/revisions
     GET /v1/charms, GET /v1/charms/X, GET /v1/relations, GET /v1/relations/X
     GET /v1/services, GET /v1/services/X, GET /v1/services/X/units, GET /v1/services/X/units/X
     GET /v1/images, GET /v1/images/X, GET /v1/networks, GET /v1/networks/X, GET /v1/projects, GET /v1/projects/X
     GET /v1/volumes, GET /v1/volumes/X, GET /v1/volumes/X/why, GET /v1/pools, GET /v1/pools/X
     GET /v1/jobs, GET /v1/jobs/X, GET /v1/trash, GET /v1/trash/X, GET /v1/import-jobs/X
     GET /v1/stores, GET /v1/stores/X, GET /v1/backups, GET /v1/backups/X, GET /v1/backup-plans, GET /v1/backup-plans/X`,
  ),
  ...only(
    ['member', 'admin'],
    `POST /v1/instances, PATCH /v1/instances/X, DELETE /v1/instances/X
     POST /v1/instances/X/start, POST /v1/instances/X/stop, POST /v1/instances/X/restart
     POST /v1/instances/X/pause, POST /v1/instances/X/unpause, POST /v1/instances/X/suspend, POST /v1/instances/X/resume
     POST /v1/instances/X/migrate, POST /v1/instances/X/cancel-migration
     PUT /v1/instances/X/files, GET /v1/instances/X/files
     POST /v1/instances/X/exec, GET /v1/instances/X/console, GET /v1/instances/X/console-log
     GET /v1/instances/X/screen, GET /v1/instances/X/screenshot, POST /v1/instances/X/keys
     POST /v1/instances/X/snapshots, DELETE /v1/instances/X/snapshots/X, POST /v1/instances/X/snapshots/X/revert
     POST /v1/instances/X/export, POST /v1/imports, POST /v1/bulk/start, POST /v1/bulk/stop, POST /v1/bulk/destroy
     PUT /v1/groups/X, DELETE /v1/groups/X, POST /v1/groups/X/scale, POST /v1/groups/X/destroy-instances
     POST /v1/groups/X/free, POST /v1/groups/X/pause, POST /v1/groups/X/resume, POST /v1/groups/X/rollback
     POST /v1/charms, DELETE /v1/charms/X, POST /v1/relations, DELETE /v1/relations/X
     POST /v1/services, PATCH /v1/services/X, DELETE /v1/services/X, POST /v1/services/X/upgrade
     POST /v1/services/X/units, DELETE /v1/services/X/units/X, GET /v1/services/X/units/X/log
     POST /v1/services/X/units/X/resolved, POST /v1/services/X/units/X/debug-hooks
     POST /v1/services/X/units/X/assign, POST /v1/services/X/units/X/unassign
     POST /v1/images, PUT /v1/images/X, PATCH /v1/images/X, DELETE /v1/images/X, POST /v1/images/X/copy
     POST /v1/instances/X/clone, POST /v1/instances/X/rename, POST /v1/jobs/X/cancel
     POST /v1/import-jobs, PUT /v1/import-jobs/X/files/X, POST /v1/import-plans
     POST /v1/volumes, PATCH /v1/volumes/X, DELETE /v1/volumes/X, POST /v1/volumes/X/copy
     POST /v1/volumes/X/attach, POST /v1/volumes/X/detach, POST /v1/volumes/X/move
     POST /v1/trash/X/restore, DELETE /v1/trash/X, DELETE /v1/trash
     POST /v1/backups, DELETE /v1/backups/X, POST /v1/backups/X/verify, POST /v1/backups/X/restore, GET /v1/backups/X/file
     POST /v1/backup-plans, PATCH /v1/backup-plans/X, DELETE /v1/backup-plans/X, POST /v1/backup-plans/X/run`,
  ),
  ...only(
    ['admin'],
    `POST /v1/instances/X/monitor, POST /v1/forecast, PATCH /v1/settings
     POST /v1/hosts, GET /v1/hosts, GET /v1/hosts/X, PATCH /v1/hosts/X, DELETE /v1/hosts/X, POST /v1/hosts/X/join-token
     POST /v1/hosts/X/cordon, POST /v1/hosts/X/uncordon, POST /v1/hosts/X/drain, POST /v1/hosts/X/fence
     POST /v1/networks, PATCH /v1/networks/X, DELETE /v1/networks/X
     POST /v1/pools, PATCH /v1/pools/X, DELETE /v1/pools/X, GET /v1/pools/X/unowned, POST /v1/pools/X/adopt
     POST /v1/stores, PATCH /v1/stores/X, DELETE /v1/stores/X, POST /v1/stores/X/key, POST /v1/stores/X/check
     POST /v1/stores/X/scan, POST /v1/stores/X/copy, POST /v1/stores/X/prune, POST /v1/stores/X/repair
     POST /v1/projects, PATCH /v1/projects/X, DELETE /v1/projects/X
     POST /v1/users, GET /v1/users, GET /v1/users/X, PATCH /v1/users/X, DELETE /v1/users/X
     POST /v1/tokens, GET /v1/tokens, DELETE /v1/tokens/X, POST /v1/tokens/X/confirm
     GET /v1/admin/status, GET /v1/admin/diagnosis, GET /v1/admin/backup, GET /v1/admin/clock, POST /v1/admin/clock/accept
     POST /v1/admin/rebuild, POST /v1/admin/verify, POST /v1/admin/waive, POST /v1/import-jobs/X/link`,
  ),
];
