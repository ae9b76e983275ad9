import { Readable } from 'node:stream';
import type { Session } from '#libs/disk-backup';
import { encodeManifest, MANIFEST_FILE, readContents } from './manifest';

const manifest = encodeManifest({
  ...{ kind: 'instance', project: 'default', subject: { id: 'i1', name: 'vault' }, plan: null },
  ...{ consistency: 'quiesced', whyNotQuiesced: null, origin: null, defaultCpu: null },
  disks: [{ name: 'root', sizeMiB: 1, pool: 'local', keep: false }],
  request: { name: 'vault', firmware: 'uefi', tpm: true },
});

test.each([
  [['uefi.vars', 'tpm.state'], true],
  [['uefi.vars'], false],
])("a backup's files %j say whether it has a TPM's state, and its request does not", async (names, hasTpmState) => {
  const files = [MANIFEST_FILE, 'root.raw', ...names].map((name) => ({ name, bytes: manifest.length }));
  const session = { files: () => Promise.resolve(files), readFile: () => Readable.from([manifest]) };
  expect(await readContents(session as unknown as Session, 'snapshot')).toMatchObject({ hasTpmState });
});
