import { type DrainOutcome, type Ejection, endsRun, type Health, type Preferences, ROOT_DISK } from '#libs/domain';
import { runFieldsOf } from '#libs/instance-fields';
import type { HookOutcome, OutgoingHeartbeat, RunSpec } from '../protocol';
import type { GuestStatus, PollReport } from './guest';

/** All that an agent knows of one run. */
export type RunRecord = {
  readonly instance: string;
  spec: RunSpec | undefined;
  preferences?: Preferences | undefined;
  status: GuestStatus;
  booted: boolean;
  poll?: PollReport;
  health?: Health;
  drained?: DrainOutcome;
  hookOutcome?: HookOutcome;
};

type ReportedRun = OutgoingHeartbeat['runs'][number];

export const hasBooted = (status: GuestStatus): boolean =>
  status.state === 'failed' || status.state === 'exited' ? status.booted === true : status.state !== 'starting';

/** A run that the orders do not name is described too, so that it can be adopted. */
export function reportOf(run: string, record: RunRecord, isNamed: boolean): ReportedRun {
  const { instance, spec, status, booted, poll, health, drained } = record;
  const reported: ReportedRun = { run, instance, state: status.state };
  if (status.state === 'failed') reported.reason = status.reason;
  if ('awaitsLock' in status && status.awaitsLock) reported.awaitsLock = true;
  if (status.state === 'failed' && status.crash) reported.crash = status.crash;
  if (endsRun(status)) return Object.assign(reported, { booted });
  if (spec && !isNamed) reported.guest = guestOf(spec, 'ejected' in status ? status.ejected : undefined);
  if ('clients' in status) reported.clients = status.clients;
  if (status.state === 'starting')
    return Object.assign(reported, { listening: status.listening, received: status.received });
  if (!('forwards' in status)) return reported;
  // To leave them out means no change, so a guest whose last exposed port has closed must say that it has none.
  if (status.forwards.length > 0 || spec?.driver === 'qemu') reported.forwards = [...status.forwards];
  if (status.reason !== undefined) reported.reason = status.reason;
  if (status.transfer) reported.transfer = status.transfer;
  if (status.filled) reported.filled = status.filled;
  if (status.changed) reported.changed = status.changed;
  if (status.reboots) reported.reboots = status.reboots;
  if (status.ejected) reported.ejected = status.ejected;
  if (health) reported.health = health;
  if (drained) reported.drained = drained;
  if (!poll) return reported;
  const { addresses, ...outcome } = poll;
  return Object.assign(reported, { poll: outcome, addresses: addresses && [...addresses] });
}

function guestOf(spec: RunSpec, ejected: readonly Ejection[] = []): ReportedRun['guest'] {
  const { project, user, hardware, identity, ha, image, nics } = spec;
  const root = spec.disks.find(({ name }) => name === ROOT_DISK);
  const extras = spec.disks.filter((disk) => disk !== root);
  return {
    project,
    projectId: spec.projectId,
    user,
    userId: spec.userId,
    hardware,
    identity,
    ha,
    imageDigest: image?.digest,
    storage: root?.storage,
    diskMiB: root?.sizeMiB ?? undefined,
    stored: spec.disks.map(({ id, name, storage, namespace, formerly, volume }) => ({
      id,
      name,
      storage,
      namespace,
      formerly,
      volume,
    })),
    incoming: spec.incoming && true,
    disks: extras.map((disk) => ({ name: disk.name, sizeMiB: disk.sizeMiB ?? 1, digest: disk.image?.digest })),
    cdroms: (spec.cdroms ?? []).map((medium, index) =>
      !medium || ejected.some(({ drive }) => drive === index)
        ? null
        : { digest: medium.digest, insertion: medium.insertion },
    ),
    nics: nics.map(({ network, mac, ip }) => ({ network, mac, address: ip?.address ?? null })),
    ...runFieldsOf(spec),
  };
}

/** Keeps a heartbeat inside one message, on a host that describes all its guests at once. */
const REQUEST_BUDGET_BYTES = 384 * 1024;

/** Adds what users wrote to the guests that are described. Where not all of it fits, what matters most goes in. */
export function addRequests(reports: readonly ReportedRun[], records: ReadonlyMap<string, RunRecord>): void {
  let budgetBytes = REQUEST_BUDGET_BYTES;
  const addToEach = (partOf: (record: RunRecord) => ReportedRun['guest']): void => {
    for (const { run, guest } of reports) {
      const record = guest && records.get(run);
      if (!record) continue;
      const part = partOf(record);
      const bytes = Buffer.byteLength(JSON.stringify(part));
      if (bytes > budgetBytes) continue;
      budgetBytes -= bytes;
      Object.assign(guest, part);
    }
  };
  addToEach(({ preferences }) => (preferences?.protected ? { preferences: { protected: true } } : {}));
  addToEach(({ preferences }) => ({ preferences }));
  addToEach(({ spec }) => ({ sshKeys: spec?.sshKeys }));
  addToEach(({ spec }) => ({ userData: spec?.userData }));
}
