/** As `drover doctor --for` names them. `serve` is a control machine, which may also run `drover up --hosts 0`. */
export type Purpose = 'up' | 'agent' | 'serve' | 'client';

/** What `guest/build.sh` runs, beyond Debian's base system. */
export const IMAGE_TOOLS = [
  'qemu-img',
  'cpio',
  'depmod',
  'mke2fs',
  'resize2fs',
  'debugfs',
  'mformat',
  'mcopy',
  'syslinux',
];

/** Guests run without the `optional` programs. They are for bridge networks, TPMs, compressed images and SSH. */
export type Needs = Readonly<{ programs: readonly string[]; optional: readonly string[]; runsGuests: boolean }>;

const UNPACKERS = ['xz', 'zstd', 'bzip2', 'unzip'];

const HOST = { programs: ['qemu-system-x86_64', 'qemu-img'], optional: ['ip', 'nft', 'sysctl', 'swtpm', ...UNPACKERS] };
/** A backup-worker reads a file from a backup inside a guest of its own. */
const CONTROL = {
  programs: ['postgres', 'initdb', 'nats-server', 'qemu-img', 'blkid', 'restic', 'qemu-system-x86_64'],
  optional: UNPACKERS,
};
const CLIENT = { programs: [], optional: ['ssh'] };

const PARTS: Readonly<Record<Purpose, readonly Omit<Needs, 'runsGuests'>[]>> = {
  up: [CONTROL, HOST, CLIENT],
  agent: [HOST],
  serve: [CONTROL],
  client: [CLIENT],
};

export const needsTinyImage = (purpose: Purpose): boolean => PARTS[purpose].includes(CONTROL);

export const needsJail = (purpose: Purpose): boolean => purpose !== 'client';

export function needsOf(purpose: Purpose, has: Readonly<{ tinyImage: boolean; helpers: boolean }>): Needs {
  const parts = PARTS[purpose];
  const runsGuests = parts.includes(HOST);
  const programs = [
    ...new Set(parts.flatMap((part) => part.programs)),
    ...(needsTinyImage(purpose) && !has.tinyImage ? IMAGE_TOOLS : []),
    ...(needsJail(purpose) && !has.helpers ? ['gcc'] : []),
  ];
  return { programs, optional: [...new Set(parts.flatMap((part) => part.optional))], runsGuests };
}
