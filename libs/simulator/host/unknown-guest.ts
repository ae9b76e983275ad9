import type { Run } from '#libs/control';
import { runFieldsOf } from '#libs/instance-fields';

/** A guest that the log has never heard of, and that has to be adopted rather than ended. */
export const unknownGuestOn = (host: string): Run => ({
  run: `run-on-${host}`,
  instance: `found-on-${host}`,
  spec: {
    ...runFieldsOf({ name: `found-on-${host}`, driver: 'sim', memoryMiB: 128 }),
    ha: false,
    image: null,
    disks: [{ id: `found-on-${host}-root`, name: 'root', storage: 'local', sizeMiB: 8, image: null, exists: false }],
    nics: [],
    sshKeys: [],
    manual: false,
  },
});
