import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import fs from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { identifyFolder, Slot } from '#libs/slot';
import { SlotCheck } from './slot-check';

test('a host that can read its slot but cannot write its pulse has a fault, until it can', async () => {
  const sharedDir = mkdtempSync(join(tmpdir(), 'drover-slot-'));
  const terms = { storage: await identifyFolder(sharedDir), host: 'h1', leaseMs: 3000 };
  await new Slot({ sharedDir, ...terms }).open();
  const pulse = join(sharedDir, 'fencing', 'h1.pulse');
  mkdirSync(pulse);
  let onChange: () => void = () => undefined;
  const check = new SlotCheck(sharedDir, () => onChange());
  const nextFault = () => new Promise((resolve) => (onChange = () => resolve(check.fault)));
  try {
    const fault = nextFault();
    check.setTerms(terms);
    await check.start();
    expect(await fault).toMatch(/cannot write its pulse .* EISDIR/);
    rmSync(pulse, { recursive: true });
    expect(await nextFault()).toBeNull();
  } finally {
    check.stop();
    rmSync(sharedDir, { recursive: true });
  }
});

test('a mount that is unsafe is a fault, also behind a link, until it is mended', async () => {
  const real = mkdtempSync(join(tmpdir(), 'drover-slot-'));
  const sharedDir = `${real}.link`;
  await fs.symlink(real, sharedDir);
  const terms = { storage: await identifyFolder(sharedDir), host: 'h1', leaseMs: 3000 };
  await new Slot({ sharedDir, ...terms }).open();
  let options = 'vers=4.2,hard';
  const { readFile } = fs;
  const reading = jest
    .spyOn(fs, 'readFile')
    .mockImplementation(async (path, how) =>
      path === '/proc/self/mountinfo' ? `30 1 0:50 / ${real} rw - nfs4 nas:/vms rw,${options}\n` : readFile(path, how),
    );
  let onChange: () => void = () => undefined;
  const check = new SlotCheck(sharedDir, () => onChange());
  const nextFault = () => new Promise((resolve) => (onChange = () => resolve(check.fault)));
  try {
    check.setTerms(terms);
    await check.start();
    expect(check.fault).toBeNull();
    options = 'vers=4.2,soft';
    expect(await nextFault()).toMatch(/^its shared folder is mounted with soft, .* Mount it with hard/);
    options = 'vers=4.2,hard';
    expect(await nextFault()).toBeNull();
  } finally {
    check.stop();
    reading.mockRestore();
    for (const path of [sharedDir, real]) rmSync(path, { recursive: true });
  }
});
