// What a user asks for, and how that becomes a spec. The spec's fields are in libs/instance-fields.
import {
  copierOf,
  DEFAULT_SPEC,
  except,
  type ExtraDisk,
  FIELD_NAMES,
  type Forward,
  type Hints,
  type InstanceSpec,
  type Nic,
} from '#libs/instance-fields';

export type { ExtraDisk, Firmware, Forward, Hints, InstanceSpec, Nic, Storage } from '#libs/instance-fields';
export { DRIVERS, FIRMWARES, PROTOCOLS } from '#libs/instance-fields';

export const ROOT_DISK = 'root';
/** 16 TiB. */
export const MAX_DISK_MIB = 2 ** 24;

/** Marks an instance as made for units, and names the service that it was made for. */
export const SERVICE_LABEL = 'drover.service';

export type OpenForward = Forward & Readonly<{ hostPort: number; hostAddress: string }>;

/** The image for a drive, or null to leave it empty. */
export type CdromRequest = string | Readonly<{ image: string | null }> | null;

export const imageNameOf = (cdrom: CdromRequest): string | null =>
  typeof cdrom === 'string' ? cdrom : (cdrom?.image ?? null);

export type InstanceRequest = Partial<
  Omit<InstanceSpec, 'imageDigest' | 'variablesDigest' | 'tpmDigest' | 'forwards' | 'nics' | 'disks' | 'cdroms'>
> &
  Readonly<{
    name: string;
    count?: number;
    userData?: string;
    /** One with an image has that image's size by default. */
    disks?: readonly Readonly<{ name: string; sizeMiB?: number; image?: string }>[];
    cdroms?: readonly CdromRequest[];
    nics?: readonly Partial<Nic>[];
    forwards?: readonly (Partial<Forward> & Pick<Forward, 'guestPort'>)[];
  }>;

export const forwardsOf = (requests: InstanceRequest['forwards'] = []): Forward[] =>
  requests.map(({ guestPort, hostPort = null, protocol = 'tcp' }) => ({
    guestPort,
    hostPort: hostPort === 0 ? null : hostPort,
    protocol,
  }));

export const withoutInternalHints = (hints: Hints): Hints =>
  Object.fromEntries(Object.entries(hints).filter(([key]) => !key.startsWith('__')));

const copyAsked = copierOf(
  except(FIELD_NAMES, [
    'image',
    'imageDigest',
    'variablesDigest',
    'tpmDigest',
    'host',
    'nics',
    'forwards',
    'disks',
    'cdroms',
  ]),
);

/** All that needs no look at the cluster. The images, the host and the NICs are filled in later. */
export const withDefaults = (request: InstanceRequest): InstanceSpec => ({
  ...DEFAULT_SPEC,
  ...copyAsked(request),
  disks: (request.disks ?? []).map(({ name, sizeMiB = 0 }) => ({ name, sizeMiB })),
  storage: request.storage ?? (request.ha ? 'shared' : 'local'),
  forwards: forwardsOf(request.forwards),
  sshKeys: (request.sshKeys ?? []).map((key) => key.trim()),
  hints: withoutInternalHints(request.hints ?? {}),
});

export const digestsOf = ({ imageDigest, variablesDigest, tpmDigest, disks, cdroms }: InstanceSpec): string[] =>
  [imageDigest, variablesDigest, tpmDigest, ...[...disks, ...cdroms].map((each) => each?.digest)].filter(
    (digest) => typeof digest === 'string',
  );

/** What a group or a service makes its instances from. */
export type Template = Omit<InstanceRequest, 'name' | 'count' | 'diskMiB' | 'disks'> &
  Readonly<{ diskMiB?: number; disks?: readonly ExtraDisk[] }>;

/** A simulated instance has no root volume unless it is given a size. Its host is told of a root disk all the same. */
export const hasNominalRoot = ({ driver, diskMiB }: InstanceSpec): boolean => driver === 'sim' && diskMiB === null;
