import type { Run } from '#libs/control';

/** A guest that the log has never heard of, and that has to be adopted rather than ended. */
export const unknownGuestOn = (host: string): Run => ({
  run: `run-on-${host}`,
  instance: `found-on-${host}`,
  spec: {
    name: `found-on-${host}`,
    driver: 'sim',
    cores: 1,
    memoryMiB: 128,
    ha: false,
    firmware: 'bios',
    image: null,
    disks: [{ id: `found-on-${host}-root`, name: 'root', storage: 'local', sizeMiB: null, image: null, exists: false }],
    nics: [],
    forwards: [],
    sshKeys: [],
    manual: false,
  },
});
