import { except, FIELD_NAMES } from '#libs/instance-fields';

/** The fields with which an instance's view ends. Each of the others has its own place and words there, or is not shown. */
export const AS_REQUESTED = except(FIELD_NAMES, [
  ...(['name', 'cores', 'memoryMiB', 'driver', 'image', 'imageDigest', 'storage', 'host', 'forwards'] as const),
  ...([
    'diskMiB',
    'disks',
    'cdroms',
    'nics',
    'firmware',
    'variablesDigest',
    'tpmDigest',
    'cpu',
    'sshKeys',
    'manual',
  ] as const),
]);
