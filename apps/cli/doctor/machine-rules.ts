import { satisfies } from 'semver';
import type { FolderFacts, MachineFacts, SharedFacts } from '#apps/launcher';
import { mebibytes } from '#libs/notation';
import { debianPackageOf, NODE_RANGE } from '#libs/runtime';
import { failure, type Finding, ok, orElse, type Purpose, skipped, warning } from './finding';

/** One with a `use` is needed for that alone. */
type Need = Readonly<{ program: string; by: readonly Purpose[]; least?: string; use?: string }>;

const HOSTS: readonly Purpose[] = ['up', 'agent'];

const NEEDS: readonly Need[] = [
  { program: 'postgres', by: ['up'], least: '14' },
  { program: 'nats-server', by: ['up'], least: '2.9' },
  { program: 'qemu-system-x86_64', by: HOSTS, least: '7.2' },
  { program: 'qemu-img', by: [...HOSTS, 'serve'], least: '7.2' },
  { program: 'restic', by: ['up', 'serve'], least: '0.14', use: 'backups' },
  { program: 'qemu-system-x86_64', by: ['serve'], least: '7.2', use: '`drover backup get`' },
  { program: 'ip', by: HOSTS, use: 'bridge networks' },
  { program: 'nft', by: HOSTS, use: 'bridge networks' },
  { program: 'swtpm', by: HOSTS, least: '0.7', use: 'guests with a TPM' },
  { program: 'ssh', by: ['up', 'client'], use: '`drover instance ssh`' },
];

const mendHelper = (needsCompiler: boolean): string =>
  needsCompiler
    ? 'Run `drover setup`, or install the packages gcc and libc6-dev.'
    : "Let this user write to drover's cache folder, or set XDG_CACHE_HOME to another.";

const MEND_FENCING = 'Give it mode 2770, and the user and group that the host-monitors run as.';

const NOT_NFS = { nfsVersion: null, hazards: [] };

const SCARCE_MIB = 5 * 1024;
const FULL_MIB = 512;

export const runsGuests = (purpose: Purpose): boolean => HOSTS.includes(purpose);

export const programsFor = (purpose: Purpose): string[] =>
  NEEDS.filter(({ by }) => by.includes(purpose)).map(({ program }) => program);

const isBelow = (version: string, least: string): boolean => version.localeCompare(least, 'en', { numeric: true }) < 0;

function judgeProgram({ program, least, use }: Need, { programs }: MachineFacts): Finding {
  const found = programs[program];
  const install = `Run \`drover setup\`, or install the package ${debianPackageOf(program)}.`;
  const trouble = use ? warning : failure;
  if (!found) return trouble(program, use ? `not installed; needed for ${use}` : 'not installed', install);
  if ('fault' in found) return trouble(program, found.fault, `Install the package ${debianPackageOf(program)} again.`);
  return least && found.version !== null && isBelow(found.version, least)
    ? failure(program, `${found.version} is too old`, `Install ${least} or newer.`)
    : ok(program, found.version ?? 'installed');
}

type GuestFacts = NonNullable<MachineFacts['guests']>;

function judgeJail({ jailFault, landlock, needsCompiler }: GuestFacts): Finding {
  if (jailFault !== null)
    return failure('jail', `it cannot be built, so no guest can start: ${jailFault}`, mendHelper(needsCompiler));
  if (landlock) return ok('jail', `built, with Landlock version ${landlock}`);
  const detail = "this kernel has no Landlock, so a guest that breaks into QEMU could read other guests' disks";
  return warning('jail', detail, 'Boot Linux 5.13 or later, with landlock in its lsm= list.');
}

function judgeGuests({ kvmFault, watchdogFault, hasUefi, needsCompiler }: GuestFacts): Finding[] {
  return [
    kvmFault === null
      ? ok('kvm', 'a guest executes under it')
      : warning(
          'kvm',
          `guests will be emulated, which is slow: ${kvmFault}`,
          /EACCES/.test(kvmFault)
            ? 'Add this user to the group kvm, and log in again.'
            : 'Turn on virtualization in the firmware, or nesting in the hypervisor, and load kvm_intel or kvm_amd.',
        ),
    watchdogFault === null
      ? ok('watchdog', 'built')
      : warning(
          'watchdog',
          `it cannot be built, so this host can take no ha guests: ${watchdogFault}`,
          mendHelper(needsCompiler),
        ),
    hasUefi
      ? ok('firmware', 'UEFI is installed')
      : warning('firmware', 'UEFI guests cannot start here', 'Run `drover setup`, or install the package ovmf.'),
  ];
}

function judgeSpace(check: string, path: string, freeMiB: number): Finding | false {
  if (freeMiB >= SCARCE_MIB) return false;
  const mend = 'Free some space. A full disk pauses guests, and stops Postgres.';
  return (freeMiB < FULL_MIB ? failure : warning)(check, `${path} has only ${mebibytes(freeMiB)} free`, mend);
}

function judgeFolder({ path, fault, freeMiB }: FolderFacts): Finding[] {
  if (fault !== null)
    return [failure('folder', `${path}: ${fault}`, 'Run this as the user who runs drover, or choose another --dir.')];
  return orElse([judgeSpace('folder', path, freeMiB)], ok('folder', `${path} has ${mebibytes(freeMiB)} free`));
}

function judgeSecrets({ exposed }: MachineFacts): Finding[] {
  const mend = 'Run `chmod go=` on it, and replace what it holds if they may have read it.';
  const troubles = exposed.map((path) => failure('secrets', `other users can read ${path}`, mend));
  return orElse(troubles, ok('secrets', 'no other user can read tokens or keys'));
}

function judgeShared(facts: SharedFacts, expected: string | null): Finding[] {
  const { path, fault, freeMiB, storage, fencing, mount: { nfsVersion, hazards } = NOT_NFS } = facts;
  const check = 'shared folder';
  const mount = 'Mount it, writable by this user, from a file system with direct I/O and hard links.';
  if (fault !== null) return [failure(check, `${path}: ${fault}`, mount)];
  const nfs = nfsVersion === null ? '' : `is on NFS ${nfsVersion} with safe options, `;
  const isForeign = expected !== null && fencing !== 'closed' && storage !== expected;
  return orElse(
    [
      ...hazards.map(({ cause, mend }) => failure(check, `${path} ${cause}`, mend)),
      isForeign &&
        failure(
          check,
          `${path} is not this cluster's`,
          `Mount the folder in which fencing/storage-id holds ${expected}.`,
        ),
      fencing === 'closed' && failure(check, `this user may not write to ${path}/fencing`, MEND_FENCING),
      fencing === 'open' && failure(check, `any user can fence hosts, by writing to ${path}/fencing`, MEND_FENCING),
      judgeSpace(check, path, freeMiB),
    ],
    ok(check, `${path} ${nfs}takes direct I/O and hard links, and has ${mebibytes(freeMiB)} free`),
  );
}

function judgeClock(isSynchronized: boolean | null): Finding {
  if (isSynchronized === null) return skipped('time sync', 'there is no systemd to ask');
  return isSynchronized
    ? ok('time sync', 'the clock is synchronized')
    : warning('time sync', 'the clock is not synchronized', 'Run `timedatectl set-ntp true`, or install chrony.');
}

/** `storage` is the id of the cluster's shared folder, if that is known. */
export const judgeMachine = (facts: MachineFacts, purpose: Purpose, storage: string | null): Finding[] => [
  satisfies(facts.node, NODE_RANGE)
    ? ok('node', facts.node)
    : failure('node', `${facts.node} is not supported`, `Install Node.js ${NODE_RANGE}.`),
  ...NEEDS.filter(({ by }) => by.includes(purpose)).map((need) => judgeProgram(need, facts)),
  ...(facts.guests ? [judgeJail(facts.guests), ...judgeGuests(facts.guests)] : []),
  ...(facts.folder ? judgeFolder(facts.folder) : []),
  ...(facts.shared ? judgeShared(facts.shared, storage) : []),
  ...judgeSecrets(facts),
  judgeClock(facts.isClockSynchronized),
];
