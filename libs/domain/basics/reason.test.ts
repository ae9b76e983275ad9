import { MISFIT_WORDS } from '#libs/placement';
import { REASON_CODES, reasonFields, reasonIn } from './reason';

/** Each code as drover 0.2.0 has it. Programs go by them, so add to this list, and never take from it. */
const CODES = `
  address-taken already-there backup-damaged being-changed being-restored bridge-missing cannot-create-member
  cannot-move-disks change-failed change-needs-boot change-under-way change-waits changes-pending charm-blocked
  cluster-recovering cordoned cores-short cpu-missing crashed disk-short disks-busy disks-elsewhere driver-missing
  failover-no-room failover-off feature-missing fencing-fault freeze-failed guest-hung guest-panicked
  ha-needs-shared-storage hardware-unknown has-snapshots hook-failed hook-held hook-queued hook-running host-down
  host-fenced host-not-up host-removed host-shut-down host-silent image-needed instance-destroyed job-cancelled
  job-failed job-queued job-undoing killed label-missing lease-not-renewed machine-missing mass-failure
  max-unavailable member-busy member-dismissed member-drain-failed member-draining member-host-silent member-migrating
  member-not-ready member-not-running member-protected member-unhealthy memory-short migration-cancelled
  migration-cleanup migration-failed migration-preparing migration-queued migration-sending migration-switching
  migration-unsupported migrations-given-up missing-after-restore monitor-cannot-fence moves-given-up network-fault
  new-identity no-ha no-hosts no-monitor no-other-host no-room no-room-elsewhere no-shared-folder no-spare-room
  not-apart not-found not-replaced-by-group not-running other-accelerator other-cpu-pool other-processor over-limit
  over-quota pause-failed paused paused-by-host pinned pinned-elsewhere pool-missing port-taken powered-off protected
  repairs-given-up replaced-by-group reserved restarting resume-failed role-refused rollback-requested shutting-down
  snapshot-not-found start-failed start-timed-out started-without-ha stays-for-shutdown stopped-by-drain
  suspend-failed too-many-runs tpm-is-off unassigned unfenceable unpause-failed update-failed update-paused
  update-timed-out volume-busy waiting-for-address waiting-for-disk-lock waiting-for-disks waiting-for-instance
  waiting-for-kill waiting-for-orchestrator waiting-for-plan waiting-for-power-off waiting-for-scheduler
  waiting-for-start waiting-for-store waiting-for-subordinate waiting-for-worker waiting-to-back-up waiting-to-pause
  waiting-to-resume waiting-to-start waiting-to-suspend waiting-to-unpause wrong-arch wrong-state
`
  .trim()
  .split(/\s+/);

test('the catalogue has every code, once, in kebab case', () => {
  expect(REASON_CODES.toSorted()).toEqual(CODES);
  expect(REASON_CODES).toEqual(expect.arrayContaining(Object.keys(MISFIT_WORDS)));
  expect(REASON_CODES.filter((code) => !/^[a-z]+(-[a-z]+)*$/.test(code))).toEqual([]);
});

test('a reason that holds another has its own code, and the words of both', () => {
  const cause = { code: 'member-unhealthy', member: 'web-1', error: 'HTTP 500' } as const;
  expect(reasonFields({ code: 'update-timed-out', ms: 30_000, cause })).toEqual({
    reason: 'no progress in 30 s; web-1 is not healthy: HTTP 500',
    reasonCode: 'update-timed-out',
  });
});

test('a stored reason keeps the words that it was written with', () => {
  const stored = { reason: 'an earlier wording', reasonCode: 'killed' } as const;
  expect(reasonFields(reasonIn(stored))).toEqual(stored);
});
