// Why something is as it is: a code and its values. This is the one place that puts them into words. Programs go by
// the code, so a code that has been released stays, and its words may be improved.
import { type Coded, MISFIT_WORDS } from '#libs/placement';
import { CRASH_WORDS } from './crash';
import { describeMs } from './text';

/** Values that are text. An `error` is in the words of a driver, a guest or an outside agent. */
type Text<Key extends string> = Record<Key, string>;
// A reason may hold another. The table can name `Reason` only through these, since that type is derived from it.
// They do without `Readonly<>`, which the compiler would expand at once and find circular.
type Caused = { readonly cause: Reason };
type MaybeCaused = { readonly cause: Reason | null };
type Lost = Caused & { readonly loss: Reason };
type NotReplaced = Caused & { readonly group: string; readonly why: WhyNotReplaced | Reason };
type Failure = Text<'host' | 'error'> & Readonly<{ retryMs?: number }>;

const failure =
  (what: string) =>
  ({ host, error, retryMs }: Failure): string =>
    retryMs === undefined
      ? `it ${what} on ${host}: ${error}`
      : `it ${what} on ${host}: ${error.replace(/\.$/, '')}; trying again after ${retryMs / 1000} s`;

const crash =
  (what: string) =>
  ({ host, retryMs }: Omit<Failure, 'error'>): string =>
    `${what} on ${host}${retryMs === undefined ? '' : `; starting it again after ${retryMs / 1000} s`}`;

const either = (items: readonly string[]): string =>
  [items.slice(0, -1).join(', '), items.at(-1)].filter(Boolean).join(' or ');

const stateAnd = ({ state, cause }: Text<'state'> & MaybeCaused): string =>
  cause ? `${state}: ${describeReason(cause)}` : state;

const WHY_NOT_REPLACED = {
  destroying: 'is being destroyed',
  protected: 'does not replace a protected member',
  'given-up': 'has given up on repairs',
  'logical-id': 'gives its logical id to no other until its host is fenced',
};

export type WhyNotReplaced = keyof typeof WHY_NOT_REPLACED;

const WORDS = {
  // An instance that has no host.
  'waiting-for-scheduler': () => 'waiting for the scheduler',
  'waiting-for-disks': (v: Text<'host' | 'job'>) => `waiting for ${v.host} to finish with its disks (${v.job})`,
  'no-hosts': () => 'no host is registered',
  'no-room': (v: Text<'obstacles'>) => `no host fits. ${v.obstacles}`,
  'cluster-recovering': () =>
    'the log was restored, and nothing is placed, stopped, fenced or deleted until every host has reported',
  'start-failed': failure('could not start'),
  'resume-failed': failure('could not resume'),
  crashed: failure('failed'),
  'guest-panicked': crash(CRASH_WORDS.panic),
  'guest-hung': crash(CRASH_WORDS.watchdog),
  'powered-off': () => 'the guest powered itself off',
  killed: () => 'killed, as it ignored the power button',
  'stopped-by-drain': (v: Text<'host'>) => `the drain of ${v.host} could not move it`,
  'host-fenced': (v: { host?: string }) => (v.host ? `its host ${v.host} was fenced` : 'its host was fenced'),
  'host-shut-down': (v: Text<'host'>) => `its host ${v.host} was shut down`,
  'host-removed': (v: Text<'host'>) => `its host ${v.host} was removed`,
  'failover-no-room': (v: Lost) => `${describeReason(v.loss)}, and ${describeReason(v.cause)}`,
  'missing-after-restore': (v: Text<'host'>) =>
    `${v.host} did not have it after the restore. Start it, if it should run`,
  'address-taken': (v: { taken: readonly string[] }) =>
    `another instance has ${v.taken.join(' and ')} now, so the guest's own network settings may need changing`,
  'new-identity': (v: { isClone: boolean; hadUserData: boolean }) =>
    (v.isClone ? 'it is a clone of an instance that still exists' : 'its export has no identity') +
    `, so it has a new identity${v.hadUserData ? ' and no user data' : ''}`,

  // An instance that has a host.
  'waiting-to-start': (v: Text<'host'>) => `waiting for ${v.host} to start it`,
  'waiting-to-resume': (v: Text<'host'>) => `waiting for ${v.host} to load its memory`,
  'waiting-for-disk-lock': (v: Text<'host'>) =>
    `${v.host} is waiting for the lock on its disk. An NFS server frees a dead host's lock when that host's lease ` +
    'ends, usually within 90 s; otherwise another process still has the disk open',
  'waiting-to-pause': (v: Text<'host'>) => `waiting for ${v.host} to pause it`,
  'waiting-to-unpause': (v: Text<'host'>) => `waiting for ${v.host} to let it go on`,
  'waiting-to-suspend': (v: Text<'host'>) => `waiting for ${v.host} to save its memory`,
  'waiting-for-power-off': () => 'waiting for the guest to power off',
  'waiting-for-kill': (v: Text<'host'>) => `waiting for ${v.host} to end its run`,
  restarting: (v: Caused) => `restarting; ${describeReason(v.cause)}`,
  'start-timed-out': (v: Text<'host'>) => `it did not start in time; waiting for ${v.host} to end its run`,
  'pause-failed': (v: Text<'error'>) => `the pause failed: ${v.error}`,
  'unpause-failed': (v: Text<'error'>) => `the unpause failed: ${v.error}`,
  'suspend-failed': (v: Text<'error'>) => `the suspend failed: ${v.error}`,
  'paused-by-host': (v: Text<'error'>) => v.error,
  'network-fault': (v: Text<'error'> & MaybeCaused) => (v.cause ? `${describeReason(v.cause)}; ${v.error}` : v.error),
  'host-silent': (v: Text<'host'> & { fence?: string; thenStops?: boolean }) =>
    v.fence === undefined
      ? `its host ${v.host} is silent; waiting for it to return or be fenced${v.thenStops ? ', then it stops' : ''}`
      : `its host ${v.host} is silent, and ${v.fence}`,
  'freeze-failed': (v: Text<'error'>) => v.error,

  // Changes of hardware that are pending.
  'change-under-way': (v: Text<'host'>) => `waiting for ${v.host} to apply it`,
  'change-waits': (v: Text<'until'>) => `it is applied once ${v.until}`,
  'change-needs-boot': (v: Text<'why'>) => `it is applied at the next boot, as ${v.why}`,
  'change-failed': (v: Text<'error'>) =>
    `it could not be applied live: ${v.error.replace(/\.$/, '')}. Ask for it again, or restart the instance`,
  'being-changed': (v: Text<'host' | 'instance'>) =>
    `${v.host} is changing the hardware of ${v.instance}; try again when that is done`,

  // Migrations and drains.
  'migration-queued': (v: Text<'to'>) => `waiting for its turn to move to ${v.to}`,
  'migration-preparing': (v: Text<'to'>) => `waiting for ${v.to} to get ready`,
  'migration-sending': (v: Text<'to'>) => `sending it to ${v.to}`,
  'migration-switching': (v: Text<'to'>) => `waiting for ${v.to} to take over`,
  'migration-cleanup': (v: Text<'host'>) => `waiting for ${v.host} to end what a migration left there`,
  'migration-failed': (v: Text<'to' | 'error'>) => `the migration to ${v.to} failed: ${v.error}`,
  'migration-cancelled': (v: Text<'to' | 'error'>) => `the migration to ${v.to} was cancelled: ${v.error}`,
  'migration-unsupported': (v: Text<'host'>) => `the agent of ${v.host} cannot migrate guests`,
  'migrations-given-up': (v: MaybeCaused) =>
    `${v.cause ? describeReason(v.cause) : 'its migrations failed'}; drain again to retry`,
  'not-running': (v: Text<'state'>) => `it is ${v.state}`,
  paused: () => 'it is paused, and must be unpaused before it can migrate',
  pinned: (v: Text<'host'>) => `it is pinned to ${v.host}; name a host to move it`,
  'already-there': (v: Text<'host'>) => `it is already on ${v.host}`,
  'stays-for-shutdown': () => 'its host is shutting down, and its disks are local',
  'no-other-host': () => 'there is no other host',
  'no-room-elsewhere': (v: Text<'obstacles'>) => `no other host fits. ${v.obstacles}`,
  'has-snapshots': (v: Text<'instance'>) =>
    `copying the disks of ${v.instance} would lose its snapshots; delete them to move it`,
  'tpm-is-off': (v: Text<'instance'>) =>
    `${v.instance} runs with its TPM off, so a live migration into or out of Ceph would lose the TPM's state; stop it to move it`,
  'disks-busy': (v: Text<'host' | 'instance' | 'job'>) =>
    `${v.host} is working on the disks of ${v.instance} (${v.job}); try again when that is done`,
  'volume-busy': (v: Text<'volume' | 'job'>) => `${v.volume} is busy (${v.job}); try again when that is done`,
  'job-queued': (v: Text<'host'>) => `waiting for its turn on ${v.host}`,
  'being-restored': (v: Text<'instance'>) =>
    `${v.instance} is still being restored from a backup, which goes on while it runs; try again when that is done`,
  'backup-damaged': () => 'some of its data in the store is damaged or missing',
  'waiting-for-worker': () => 'waiting for a backup-worker',
  'waiting-for-store': (v: Text<'store' | 'job' | 'kind'>) =>
    `waiting for the store ${v.store}, which the job ${v.job} (${v.kind}) is using`,
  'waiting-for-plan': (v: Text<'plan'> & { parallel: number }) =>
    `waiting for its turn, as the plan ${v.plan} runs ${v.parallel} at once`,
  'waiting-to-back-up': (v: Text<'why'>) => `waiting, as ${v.why}`,
  'waiting-for-start': (v: Text<'instance'>) => `it goes on when ${v.instance} runs`,
  'job-undoing': (v: Text<'why' | 'host'>) => `${v.why}; waiting for ${v.host} to undo it`,
  'job-failed': (v: Text<'why'>) => v.why,
  'job-cancelled': (v: Text<'why'>) => v.why,
  'cannot-move-disks': (v: Text<'host'>) => `${v.host} is not up and able to move these disks`,
  'moves-given-up': (v: Text<'error'>) => `moving its disks failed: ${v.error}; drain again to retry`,
  'ha-needs-shared-storage': () => 'must stay shared, as the instance has ha',
  'max-unavailable': (v: Text<'group'> & { out: number; max: number }) =>
    `its group ${v.group} has ${v.out} out of service, and its maxUnavailable is ${v.max}`,

  // Why an instance would not outlive its host.
  'no-ha': () => 'it has no ha',
  'started-without-ha': () => 'its run began without ha; restart or migrate it',
  'replaced-by-group': (v: Caused & Text<'group'>) =>
    `${describeReason(v.cause)}; its group ${v.group} would replace it with a new member, which has none of its data`,
  'not-replaced-by-group': (v: NotReplaced) =>
    `${describeReason(v.cause)}; its group ${v.group} ` +
    (typeof v.why === 'string' ? WHY_NOT_REPLACED[v.why] : `would replace it, but ${describeReason(v.why)}`),
  'no-spare-room': (v: Caused & Text<'host'>) => `if ${v.host} died, ${describeReason(v.cause)}`,
  'fencing-fault': (v: Text<'host' | 'error'>) =>
    `it is at risk if its host or the control plane fails, as on ${v.host} ${v.error}`,
  'lease-not-renewed': (v: Text<'host'>) =>
    `the agent of ${v.host} no longer tends its lease; start it with --shared-dir`,
  'host-down': (v: Text<'fence'>) => `its host is ${v.fence}`,
  'failover-off': () => 'the failover setting is off',
  'mass-failure': () => 'so many hosts going silent together stops failover',
  'no-shared-folder': () => 'no host-monitor has been given the shared folder',
  'no-monitor': () => 'no host-monitor is heard',
  'monitor-cannot-fence': (v: Text<'error'>) => `a host-monitor cannot fence: ${v.error}`,

  // Groups, their updates and their members.
  'changes-pending': (v: Text<'change'> & { count: number }) =>
    `${v.count === 1 ? '1 member is' : `${v.count} members are`} yet to be ${v.change}`,
  'cannot-create-member': (v: Text<'error'>) => `no member can be created: ${v.error}`,
  'repairs-given-up': (v: Text<'error'>) => `it has given up on repairs, as replacements keep failing: ${v.error}`,
  'update-paused': () => 'its update is paused',
  'update-failed': (v: Caused & { revision?: number }) =>
    `${v.revision ? `the update to revision ${v.revision}` : 'its update'} failed: ${describeReason(v.cause)}`,
  'update-timed-out': (v: MaybeCaused & { ms: number }) =>
    `no progress in ${describeMs(v.ms)}; ${v.cause ? describeReason(v.cause) : 'members are missing'}`,
  'rollback-requested': (v: Text<'user'>) => `${v.user} asked for it`,
  'member-not-running': (v: Text<'member' | 'state'> & MaybeCaused) => `${v.member} is ${stateAnd(v)}`,
  'member-not-ready': (v: Text<'member' | 'error'>) => `${v.member} is not healthy yet: ${v.error}`,
  'member-unhealthy': (v: Text<'member' | 'error'>) => `${v.member} is not healthy: ${v.error}`,
  'member-draining': (v: Text<'member'>) => `${v.member} is being drained`,
  'member-drain-failed': (v: Text<'member' | 'error'>) => `${v.member} could not be drained: ${v.error}`,
  'member-dismissed': (v: Text<'member'>) => `${v.member} is to be destroyed`,
  'member-protected': (v: Text<'member'>) => `${v.member} is protected`,
  'member-migrating': (v: Text<'member'>) => `${v.member} is migrating`,
  'member-busy': (v: Text<'member' | 'job'>) => `${v.member} is busy with a ${v.job}`,
  'member-host-silent': (v: Text<'member'>) => `${v.member} is on a silent host`,

  // Units.
  unassigned: (v: { error: string | null }) => `${v.error ?? 'it is unassigned'}; assign it an instance`,
  'instance-destroyed': () => 'its instance was destroyed',
  'waiting-for-instance': (v: Text<'instance' | 'state'> & MaybeCaused) =>
    `waiting for ${v.instance}, which is ${stateAnd(v)}`,
  'waiting-for-address': (v: Text<'instance'>) =>
    `waiting for ${v.instance} to boot, and for its guest agent to tell its address`,
  'waiting-for-subordinate': (v: Text<'unit'>) => `waiting for ${v.unit} to go`,
  'waiting-for-orchestrator': () => 'waiting for the orchestrator',
  'charm-blocked': (v: Text<'message'>) => `its charm is blocked${v.message && `: ${v.message}`}`,
  'hook-queued': ({ hook, after }: Text<'hook'> & { after: Text<'hook' | 'unit'> | null }) =>
    `waiting to run ${hook}${after ? `, after ${after.hook} of ${after.unit} in the same guest` : ''}`,
  'hook-running': (v: Text<'hook'> & { series: number }) =>
    `running ${v.hook}${v.series > 1 ? `, in a series of ${v.series} hooks` : ''}`,
  'hook-held': (v: Text<'hook' | 'user'>) => `holding ${v.hook} for ${v.user}`,
  'hook-failed': (v: Text<'hook' | 'error'>) => `hook failed: "${v.hook}": ${v.error}`,

  // Refusals that a client can offer a remedy for.
  'not-found': (v: Text<'kind' | 'ref'>) => `there is no ${v.kind} "${v.ref}"`,
  'snapshot-not-found': (v: Text<'instance' | 'snapshot'>) => `${v.instance} has no snapshot "${v.snapshot}"`,
  'wrong-state': (v: Text<'instance' | 'state' | 'action'> & { error: string | null; needed: readonly string[] }) =>
    `${v.instance} is ${v.state}${v.error ? ` (${v.error})` : ''}; to ${v.action} it must be ${either(v.needed)}`,
  protected: (v: Text<'instance'> & { action?: string; isVolume?: boolean }) =>
    `${v.instance} is protected; turn that off to ${v.action ?? 'destroy'} it`,
  'image-needed': () => 'is needed unless there is a CD, or driver is sim',
  'over-quota': (v: Text<'project' | 'unit'> & Record<'quota' | 'used' | 'more', number>) =>
    `the project ${v.project} may have ${v.quota} ${v.unit}. It has ${v.used}, and this needs ${v.more} more`,
  'over-limit': (v: Text<'setting'> & Record<'asked' | 'limit', number>) =>
    `${v.asked} is more than the ${v.setting} setting, ${v.limit}`,
};

type Words = typeof WORDS;

export type ReasonCode = keyof Words | keyof typeof MISFIT_WORDS;

export const REASON_CODES = [WORDS, MISFIT_WORDS].flatMap(Object.keys) as readonly ReasonCode[];

export type ReasonData = Coded<Words>;

/** A reason as the log stores it. It keeps the words that it was written with. */
export type WordedReason = Readonly<{ code: ReasonCode; words: string }>;

export type Reason = ReasonData | WordedReason;

/** A reason as events and the API give it. */
export type ReasonFields = Readonly<{ reason: string | null; reasonCode: ReasonCode | null }>;

export const NO_REASON = { reason: null, reasonCode: null } as const;

export function describeReason(reason: Reason): string {
  // The compiler cannot see that the wording and the values are of one code.
  return 'words' in reason ? reason.words : (WORDS[reason.code] as (values: Reason) => string)(reason);
}

export const worded = (reason: Reason): WordedReason => ({ code: reason.code, words: describeReason(reason) });

export function reasonFields(reason: Reason): Readonly<{ reason: string; reasonCode: ReasonCode }>;
export function reasonFields(reason: Reason | null): ReasonFields;
export function reasonFields(reason: Reason | null): ReasonFields {
  return reason ? { reason: describeReason(reason), reasonCode: reason.code } : NO_REASON;
}

export const reasonIn = ({ reason, reasonCode }: ReasonFields): WordedReason | null =>
  reason === null || reasonCode === null ? null : { code: reasonCode, words: reason };
