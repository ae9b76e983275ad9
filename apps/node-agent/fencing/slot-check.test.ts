import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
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
