import { mkdirSync, readdirSync, readFileSync, renameSync, rmdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import type { DiskSpec, JobOrder, RunSpec } from '#libs/control';
import { identify, isAlive, type ProcessId } from '#libs/runtime';
import { bootWith, current, jobOf, kill, moveJob, newDisk, perform, qmp, snapshot } from '../disks/disks.testing';
import { digestOf, failed, rerun, type TestHost, TestHosts, until } from '../hosts.testing';
import { bootSectorImage, Move, type Placed, suspend } from '../migration/moves.testing';
import { HALT, seal, unsealAll } from './tpm.testing';

jest.setTimeout(180_000);

const hosts = new TestHosts();
let here: TestHost;
let there: TestHost;
let image: RunSpec['image'];

async function uploadBlob(bytes: Readable): Promise<string> {
  const content = await buffer(bytes);
  writeFileSync(join(hosts.root, digestOf(content)), content);
  return digestOf(content);
}

beforeAll(async () => {
  mkdirSync(join(hosts.root, 'shared, too'));
  [here, there, image] = [await hosts.add({ uploadBlob }), await hosts.add(), await bootSectorImage(hosts.root, HALT)];
});
afterAll(() => hosts.remove());

const HAS_HAD_ONE = { tpmState: { image: null, exists: true } };

const rootOf = ({ run }: Placed): DiskSpec => ({ ...run.spec.disks[0]!, exists: true });

function stateOf(guest: Placed): string {
  const { id, storage } = rootOf(guest);
  const { dir, sharedDir } = guest.host.options;
  return join(storage === 'local' ? dir : sharedDir!, 'disks', `${id}.tpm`);
}

async function sealedGuest(storage: string): Promise<Placed> {
  const guest = await bootWith(here, [newDisk('root', { image, storage })], { tpm: true });
  await seal(guest, 0, 'first');
  return guest;
}

async function bootAgain({ host, run }: Placed, change: Partial<RunSpec> = {}): Promise<Placed> {
  const guest = { host, run: rerun(run, { ...HAS_HAD_ONE, ...change }) };
  await host.boot(guest.run);
  return guest;
}

const childOf = (pid: number): number => Number(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8'));

function helpersOf({ host, run }: Placed): Record<'relay' | 'swtpm', ProcessId> {
  const relay = childOf(host.pidOf(run));
  return { relay: identify(relay), swtpm: identify(childOf(relay)) };
}

async function crash(guest: Placed): Promise<void> {
  const helpers = Object.values(helpersOf(guest));
  // The kernel ends them, so it matters not whether they can run.
  for (const { pid } of helpers) process.kill(pid, 'SIGSTOP');
  process.kill(guest.host.pidOf(guest.run), 'SIGKILL');
  await guest.host.endOf(guest.run);
  await until('the end of its swtpm', () => !helpers.some(isAlive));
}

const problemOf = ({ host, run }: Placed): Promise<string> =>
  host.sees(run, 'a reason', (status) => status.state === 'running' && status.reason);

test('a secret survives a crash, a new agent, a suspend, a migration, a move and a run with the TPM off', async () => {
  let guest = await sealedGuest('local');
  const status = readFileSync(`/proc/${helpersOf(guest).swtpm.pid}/status`, 'utf8');
  expect(status).toMatch(/^Uid:\s+[1-9].*^CapEff:\s+0+$.*^NoNewPrivs:\s+1$.*^Seccomp:\s+2$/ms);
  expect(statSync(stateOf(guest)).mode & 0o777).toBe(0o600);
  await crash(guest);

  guest = await bootAgain(guest);
  await here.restartAgent();
  await seal(guest, 1, 'second');
  here.steer(guest.run, { want: 'running' });
  guest = { host: here, run: await suspend(guest) };
  await here.boot(guest.run);

  const move = await Move.prepare(guest, there);
  await seal(guest, 2, 'third');
  move.send();
  await move.arrives();
  // From now on the log may give the guest to the target, whose host may then lose power.
  expect(readFileSync(stateOf(move.target), 'latin1')).toContain('third');
  guest = await move.switchOver();

  await perform(guest, moveJob(guest, 'root', 'shared'));
  guest = current(guest);
  await seal(guest, 3, 'fourth');
  await crash(guest);

  await kill(await bootAgain(guest, { tpm: false }));
  guest = await bootAgain(guest);
  expect(await unsealAll(guest)).toEqual(['first', 'second', 'third', 'fourth']);
  const helpers = Object.values(helpersOf(guest));
  await kill(guest);
  await until('the end of its swtpm', () => !helpers.some(isAlive));

  const { id } = rootOf(guest);
  await there.driver.purge(id);
  expect(readdirSync(dirname(stateOf(guest))).filter((name) => name.startsWith(id))).toEqual([]);
});

test('on shared storage, the loser of a migration writes nothing, whether that is its target or its source', async () => {
  const guest = await sealedGuest('shared');
  const written = () => statSync(stateOf(guest), { bigint: true }).ctimeNs;
  let before = written();
  const aborted = await Move.prepare(guest, there);
  aborted.send();
  await aborted.arrives();
  await aborted.abort();
  expect(written()).toBe(before);

  await seal(guest, 1, 'second');
  const move = await Move.prepare(guest, there);
  move.send();
  await move.arrives();
  there.steer(move.target.run, { want: 'running' });
  await there.reaches(move.target.run, 'running');
  await seal(move.target, 2, 'third');
  before = written();
  await kill(guest);
  expect(written()).toBe(before);

  await crash(move.target);
  const last = await bootAgain({ host: here, run: move.target.run });
  expect(await unsealAll(last)).toEqual(['first', 'second', 'third']);
  await qmp(last, 'system_reset');
  expect(await unsealAll(last)).toEqual(['first', 'second', 'third']);
  await kill(last);
});

test('a revert puts the TPM back and keeps what it overwrites, and a clone has none of its secrets', async () => {
  const guest = await sealedGuest('local');
  const disks = [rootOf(guest)];
  await snapshot(guest, disks, 'early');
  await seal(guest, 1, 'second');
  await kill(guest);
  const [clone, kept] = [[newDisk('root', { image })], [newDisk('root', { image })]];
  await perform(guest, jobOf(guest, 'clone', disks, { targets: clone }));
  await perform(guest, jobOf(guest, 'revert', disks, { tag: 'early', targets: kept }));

  const secretsOn = async (own: DiskSpec[]): Promise<string[]> => {
    const booted = await bootWith(here, [{ ...own[0]!, exists: true }], { tpm: true });
    return unsealAll(booted).finally(() => kill(booted));
  };
  expect(await secretsOn(disks)).toEqual(['first']);
  expect(await secretsOn(kept)).toEqual(['first', 'second']);
  expect(await secretsOn(clone)).toEqual([]);
});

test('an export brings the secrets to another host, which keeps no copy of them; an image has none', async () => {
  const guest = await sealedGuest('local');
  await kill(guest);
  const capture = (more: Partial<JobOrder>) =>
    perform(guest, jobOf(guest, 'capture', [rootOf(guest)], { variables: { image: null }, ...more }));
  expect((await capture({})).digests).toHaveLength(2);
  const [, , digest = ''] = (await capture(HAS_HAD_ONE)).digests;
  const tpmState = { image: { digest, url: join(hosts.root, digest) }, exists: false };
  const imported = await bootWith(there, [newDisk('root', { image })], { tpm: true, tpmState });
  expect(await unsealAll(imported)).toEqual(['first']);
  expect(readdirSync(join(there.options.dir, 'images'))).toEqual([expect.stringContaining(image!.digest.slice(7))]);
  await kill(imported);
});

test('a guest waits while its state cannot be stored, and is told of when its swtpm has died', async () => {
  const guest = await sealedGuest('local');
  const path = stateOf(guest);
  renameSync(path, `${path}.aside`);
  mkdirSync(path);
  let isAnswered = false;
  const sealing = seal(guest, 1, 'second').then(() => (isAnswered = true));
  expect(await problemOf(guest)).toBe('its TPM cannot store its state: Is a directory');
  expect(isAnswered).toBe(false);
  rmdirSync(path);
  await sealing;
  await here.sees(guest.run, 'no reason', (status) => status.state === 'running' && !status.reason);

  process.kill(helpersOf(guest).swtpm.pid, 'SIGKILL');
  expect(await problemOf(guest)).toMatch(/^its TPM has stopped.*Restart/);
  // It cannot leave without its TPM, and runs on.
  await expect(perform(guest, moveJob(guest, 'root', 'shared'))).rejects.toThrow('its TPM has stopped');
  const move = await Move.prepare(guest, there);
  move.send();
  expect(await move.outcome()).toMatchObject({ state: 'failed' });
  await move.abort();
  await until('the guest to go on', async () => (await here.qemuState(guest.run)) === 'running');
  await kill(guest);

  const whole = readFileSync(path);
  const flipped = Buffer.from(whole).fill(whole[700]! ^ 1, 700, 701);
  for (const content of [flipped, whole.subarray(0, 1024), Buffer.alloc(0), undefined]) {
    if (content) writeFileSync(path, content);
    else rmSync(path);
    const run = rerun(guest.run, HAS_HAD_ONE);
    here.start(run);
    const reason = content ? /^The state of its TPM is damaged/ : /^The state of its TPM is missing/;
    expect(await here.endOf(run)).toEqual(failed(reason, false));
    expect(statSync(path, { throwIfNoEntry: false })?.size).toBe(content?.length);
  }
});
