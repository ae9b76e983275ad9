import { cpSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { identifyFolder, Slot, verifyFolder } from '.';

const root = mkdtempSync(join(tmpdir(), 'drover-slot-'));
afterAll(() => rmSync(root, { recursive: true }));

async function openSlot() {
  const sharedDir = mkdtempSync(join(root, 'shared-'));
  const address = { sharedDir, storage: await identifyFolder(sharedDir), host: 'h1' };
  const slot = new Slot(address);
  await slot.open();
  return { slot, address };
}

test('a mark is never lowered, whatever the order of the writes', async () => {
  const { slot } = await openSlot();
  expect(await slot.readMark()).toBe(0);
  await Promise.all([3, 70_000, 1, 12].map((epoch) => slot.mark(epoch)));
  await slot.mark(2);
  await slot.open();
  expect(await slot.readMark()).toBe(70_000);
});

test('a slot that is absent, copied or for other storage reads as an error, not as unmarked', async () => {
  const { address } = await openSlot();
  const copy = join(root, 'copy');
  cpSync(address.sharedDir, copy, { recursive: true });
  await expect(new Slot({ ...address, host: 'h2' }).readMark()).rejects.toThrow(/its slot is not in/);
  await expect(new Slot({ ...address, sharedDir: copy }).readMark()).rejects.toThrow(/is a copy/);
  await expect(new Slot({ ...address, storage: 'other' }).readMark()).rejects.toThrow(/another cluster's/);
});

test('a pulse reads back, and a shorter one leaves nothing of the last', async () => {
  const { slot } = await openSlot();
  expect(await slot.readPulse()).toBeUndefined();
  await slot.writePulse({ counter: 123_456_789, agentAlive: false, surrendered: 0 });
  await slot.writePulse({ counter: 1, agentAlive: true, surrendered: 4 });
  expect(await slot.readPulse()).toEqual({ counter: 1, agentAlive: true, surrendered: 4 });
});

test('monitors that race agree on one id for a folder, and a bare mount point does not pass for it', async () => {
  const [shared, bare] = [join(root, 'raced'), join(root, 'bare')];
  [shared, bare].forEach((folder) => mkdirSync(folder));
  const [id, ...others] = await Promise.all([1, 2, 3].map(() => identifyFolder(shared)));
  expect(others).toEqual([id, id]);
  await verifyFolder(shared, id!);
  await expect(verifyFolder(bare, id!)).rejects.toThrow(/is not the cluster's shared folder/);
});

test('a monitor takes no copy for the shared folder, until it is told that the folder has moved', async () => {
  const { sharedDir, storage } = (await openSlot()).address;
  await verifyFolder(sharedDir, storage);
  const copy = join(root, 'moved');
  cpSync(sharedDir, copy, { recursive: true });
  await expect(verifyFolder(copy, storage)).rejects.toThrow(/is a copy .* delete .*fencing\/inode/);
  rmSync(join(copy, 'fencing', 'inode'));
  await Promise.all([1, 2].map(() => verifyFolder(copy, storage)));
});

test('a thousand reads at once all get their own answers', async () => {
  const slots = [(await openSlot()).slot, (await openSlot()).slot];
  await slots[1]!.mark(1);
  const wanted = Array.from({ length: 1000 }, (_, index) => index % 2);
  expect(await Promise.all(wanted.map((index) => slots[index]!.readMark()))).toEqual(wanted);
});
