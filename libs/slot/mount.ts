// Whether the mount under a shared folder is safe for failover.
//
// A host that is cut off may have writes queued in its kernel, which outlive its guests. NFSv4 refuses them once that
// host's lease, and with it its lock on the disk, has ended. Each hazard here takes that barrier away, or loses writes.

/** The texts of /proc/self/mountinfo and of the nfs module's `recover_lost_locks`, which is empty without that module. */
export type MountSettings = Readonly<{ mountinfo: string; recoverLostLocks: string }>;

/** `cause` follows the folder's name. */
export type MountHazard = Readonly<{ cause: string; mend: string }>;

/** `nfsVersion` is null for any other file system, of which nothing is judged. */
export type MountVerdict = Readonly<{ nfsVersion: string | null; hazards: readonly MountHazard[] }>;

type Mount = Readonly<{ id: string; parent: string; point: string; type: string; options: readonly string[] }>;

const unescaped = (field: string): string =>
  field.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(parseInt(octal, 8)));

function parseMount(line: string): Mount | [] {
  const fields = line.split(' ');
  const [id = '', parent = '', , , point = ''] = fields;
  // Any number of tags come before the dash.
  const dash = fields.indexOf('-', 6);
  if (dash < 0) return [];
  const [type = '', , options = ''] = fields.slice(dash + 1);
  return { id, parent, point: unescaped(point), type, options: options.split(',') };
}

/** Follows the path down as the kernel does, so a mount that a later one has covered does not count. */
function mountUnder(path: string, mounts: readonly Mount[]): Mount | undefined {
  const ids = new Set(mounts.map(({ id }) => id));
  const onPath = mounts.filter(({ point }) => point === '/' || `${path}/`.startsWith(`${point}/`));
  const parentOf = ({ id, parent }: Mount): string | undefined =>
    parent !== id && ids.has(parent) ? parent : undefined;
  const descend = (from: Mount | undefined): Mount | undefined => {
    const children = onPath.filter((mount) => parentOf(mount) === from?.id);
    const [next] = children.toReversed().sort((a, b) => a.point.length - b.point.length);
    return next ? descend(next) : from;
  };
  return descend(undefined);
}

const valueOf = ({ options }: Mount, name: string): string | undefined =>
  options.find((option) => option.startsWith(`${name}=`))?.slice(name.length + 1);

function nfsHazards(mount: Mount, version: string, recoverLostLocks: string): MountHazard[] {
  const localLock = valueOf(mount, 'local_lock') ?? 'none';
  // The kernel shows `nolock` as local_lock=all too.
  const ownLocks = mount.options.includes('nolock') ? 'nolock' : localLock !== 'none' && `local_lock=${localLock}`;
  const soft = mount.options.find((option) => option === 'soft' || option === 'softerr');
  const hazards = [
    parseInt(version, 10) < 4 && {
      cause: `is on NFS ${version}, which never frees a dead host's locks, and takes a cut-off host's late writes`,
      mend: 'Mount it with vers=4.2, or another version from 4 on.',
    },
    ownLocks && {
      cause: `is mounted with ${ownLocks}, so other hosts may not see this host's locks`,
      mend: `Mount it without ${ownLocks}.`,
    },
    soft && {
      cause: `is mounted with ${soft}, so a write that timed out may be lost, or land later`,
      mend: `Mount it with hard instead of ${soft}.`,
    },
    mount.options.includes('nocto') && {
      cause: 'is mounted with nocto, so this host may not see what another has just written',
      mend: 'Mount it without nocto.',
    },
    /^[Y1]/.test(recoverLostLocks) && {
      cause: 'is on NFS with recover_lost_locks on, so a cut-off host could write to a disk that has moved to another',
      mend: 'Write N to /sys/module/nfs/parameters/recover_lost_locks, and take it out of /etc/modprobe.d and the boot options.',
    },
  ];
  return hazards.filter((hazard) => typeof hazard === 'object');
}

const NOT_MOUNTED: MountHazard = {
  cause: 'is an automount point on which nothing is mounted',
  mend: 'Check its server, and mount it.',
};

/** `path` is absolute, and has no symbolic link in it. */
export function judgeMount(path: string, { mountinfo, recoverLostLocks }: MountSettings): MountVerdict {
  const mount = mountUnder(path, mountinfo.split('\n').flatMap(parseMount));
  if (mount?.type === 'autofs') return { nfsVersion: null, hazards: [NOT_MOUNTED] };
  if (mount?.type !== 'nfs' && mount?.type !== 'nfs4') return { nfsVersion: null, hazards: [] };
  const nfsVersion = valueOf(mount, 'vers') ?? (mount.type === 'nfs4' ? '4' : '3');
  return { nfsVersion, hazards: nfsHazards(mount, nfsVersion, recoverLostLocks) };
}
