// A Linux guest seals secrets with tpm2-tools, and has to open them wherever it goes. UEFI boots are slow under emulation,
// so each test takes the guest through several steps before it looks, and starts where the last one ended.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { accessTo, backUp } from '../support/backups';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { bootOf, RealHost, sh } from '../support/guests';
import { guardPid } from '../support/processes';
import { resticBytes, RESTICS } from '../support/restic';
import { makeTpmToolsIso, withTpmTools } from '../support/tpm-tools';

jest.setTimeout(900_000);

const cluster = sharedCluster();
const ok = (line: string, ...more: string[]) => cliOf(cluster).ok(line, ...more);
const shown = (name: string) => cluster.api.get(`/v1/instances/${name}`);

const [FIRST, SECOND] = ['the-first-secret', 'the-second-secret'];

const TOOLS = withTpmTools('/dev/sr0');

let hosts: RealHost[];
let backup: string;

/** Like a disk's key, it opens only while PCR 7, the state of Secure Boot, is as it was. */
const seal = (name: string, slot: number, secret: string) =>
  sh(
    cluster,
    name,
    `${TOOLS} set -e; cd /tmp
     tpm2 createprimary -Q -C o -G ecc -c primary.ctx -a 'fixedtpm|fixedparent|sensitivedataorigin|userwithauth|restricted|decrypt|noda'
     tpm2 createpolicy -Q --policy-pcr -l sha256:7 -L policy
     printf ${secret} | tpm2 create -Q -C primary.ctx -L policy -i - -u sealed.pub -r sealed.priv
     tpm2 load -Q -C primary.ctx -u sealed.pub -r sealed.priv -c sealed.ctx
     tpm2 evictcontrol -Q -C o -c sealed.ctx 0x8100000${slot}`,
  );

async function secretsOf(name: string): Promise<string[]> {
  await eventually(() => bootOf(cluster, name), 300_000);
  const script =
    'set -e; for at in $(tpm2 getcap handles-persistent | cut -c3-); do tpm2 unseal -c $at -p pcr:sha256:7; echo; done';
  return (await sh(cluster, name, TOOLS + script)).split('\n').filter(Boolean);
}

/** The files on any host that hold a secret, apart from saved memory. */
function statesWith(secret: string): string[] {
  const folders = [...hosts.map(({ dir }) => dir), join(cluster.dir, 'shared')];
  const paths = folders.flatMap((folder) =>
    readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile() && !entry.name.endsWith('.memory') && !entry.parentPath.includes('.layers'))
      .map(({ parentPath, name }) => join(parentPath, name)),
  );
  return paths.filter((path) => !path.endsWith('root.qcow2') && readFileSync(path).includes(secret));
}

beforeAll(async () => {
  await cluster.api.patch('/v1/settings', { heartbeatMs: 500, hostTimeoutMs: 15_000, leaseMs: 15_000 });
  hosts = await Promise.all(['a', 'b'].map((name) => RealHost.join(cluster, name)));
  await ok('image upload tools', await makeTpmToolsIso(cluster.scratch));
});

test('a secret opens after live migrations, local and shared, a suspend and a move of the root volume', async () => {
  await ok('vm create vault --image tiny --memory 384M --tpm --cdrom tools');
  await eventually(() => bootOf(cluster, 'vault'), 300_000);
  // An export takes no CD along.
  await sh(
    cluster,
    'vault',
    'mkdir -p /opt /cd && mount -r -t iso9660 /dev/sr0 /cd && cp /cd/* /opt && umount /cd && sync',
  );
  expect(await secretsOf('vault')).toEqual([]);
  await seal('vault', 0, FIRST);
  const boot = await bootOf(cluster, 'vault');
  for (const steps of [
    ['vm migrate vault'],
    ['vm suspend vault', 'vm resume vault'],
    ['volume move vault.root --pool shared'],
    ['vm migrate vault'],
  ]) {
    for (const step of steps) await ok(step);
    expect(await secretsOf('vault')).toEqual([FIRST]);
  }
  expect(await bootOf(cluster, 'vault')).toBe(boot);
});

test('a backup has the state at its root, and a revert with memory takes the TPM back', async () => {
  await ok('snapshot create vault cold');
  await ok('snapshot create vault warm --memory');
  await seal('vault', 1, SECOND);
  const made = await backUp(cluster.api, { instance: 'vault' });
  backup = made.id;
  const store = await accessTo(cluster.api, made.store);
  const stored = await resticBytes(RESTICS[0]!, store, 'dump', '--host', 'vault', 'latest', '/tpm.state');
  expect(stored.includes(SECOND)).toBe(true);

  await ok('vm stop vault --force');
  await ok('snapshot revert vault warm --yes');
  await ok('vm resume vault');
  expect(await secretsOf('vault')).toEqual([FIRST]);
  await seal('vault', 1, 'one-to-forget');
});

test('it opens after a revert, a move at rest, a migration with the TPM off, the trash, an export and a restore', async () => {
  await ok('vm stop vault --force');
  await ok('snapshot revert vault cold --yes');
  for (const name of ['cold', 'warm']) await ok(`snapshot delete vault ${name}`);
  await ok('vm migrate vault --storage local');
  await ok('vm set vault --no-tpm');
  await ok('vm start vault');
  await ok('vm migrate vault');
  await ok('vm stop vault --force');
  await ok('vm set vault --tpm');
  await ok('vm destroy vault --yes');
  await ok('trash restore', (await cluster.api.get('/v1/trash')).items.find(({ kind }: any) => kind === 'instance').id);

  // The original still exists, so each of these is a clone, with another identity.
  const file = join(cluster.scratch, 'vault.tar');
  await ok('vm export vault', file);
  expect(String(execFileSync('tar', ['tf', file]))).toContain('tpm-state.qcow2');
  await ok('vm import --name imported', file);
  const { id } = await backUp(cluster.api, { instance: 'imported' });
  await ok(`backup restore ${id} --name restored`);
  await ok('vm start restored');
  expect(await secretsOf('restored')).toEqual([FIRST]);
  expect((await shown('restored')).uuid).not.toBe((await shown('vault')).uuid);
  await ok('vm stop restored --force');
});

test('a clone and an image have none of its secrets, nor has the log; and lost state is not made anew', async () => {
  await ok('vm import --name unstarted', join(cluster.scratch, 'vault.tar'));
  await ok('vm clone unstarted twin');
  await ok('vm destroy imported restored unstarted --yes');
  await cluster.api.emptyTrash();
  const [state] = await eventually(() => {
    expect(statesWith(FIRST)).toEqual([expect.stringMatching(/\.tpm$/)]);
    return statesWith(FIRST);
  });
  await ok('vm clone vault copy');
  await ok('image create golden --from vault');
  await ok('vm create fresh --image golden --memory 384M --tpm');
  for (const name of ['twin', 'copy']) await ok(`vm start ${name}`);
  await ok('vm stop twin copy fresh --force');
  expect(statesWith(FIRST)).toEqual([state]);
  expect(JSON.stringify(await cluster.api.events())).not.toContain(FIRST);
  await ok('vm destroy twin copy fresh --yes');

  renameSync(state!, join(cluster.scratch, 'lost'));
  for (const line of ['vm export vault ' + join(cluster.scratch, 'none.tar'), 'backup create vault', 'vm start vault'])
    expect(await cliOf(cluster).fails(line)).toContain('The state of its TPM is missing');
  await ok('vm stop vault --force');
});

test('both secrets open after a restore in place, an instant restore and a failover', async () => {
  await ok(`backup restore ${backup} --in-place --pool shared --yes`);
  const { id } = await backUp(cluster.api, { instance: 'vault' });
  await ok('vm set vault --ha');
  await ok(`backup restore ${id} --in-place --instant --yes`);
  expect(await secretsOf('vault')).toEqual([FIRST, SECOND]);
  await cluster.api.shows('/v1/instances/vault', { job: null, reason: null });
  await seal('vault', 2, 'the-last-one');

  const { host } = await shown('vault');
  const lost = hosts.find(({ name }) => name === host)!;
  const [qemu] = lost.guests;
  const relay = readFileSync(`/proc/${qemu}/task/${qemu}/children`, 'utf8').trim();
  const swtpm = readFileSync(`/proc/${relay}/task/${relay}/children`, 'utf8').trim();
  await lost.agent.stop('SIGKILL');
  process.kill(guardPid(lost.dir, 'watchdog'), 'SIGKILL');
  await eventually(() => expect(readdirSync('/proc').filter((pid) => pid === relay || pid === swtpm)).toEqual([]));
  await cluster.api.shows('/v1/instances/vault', { state: 'running', host: hosts.find((each) => each !== lost)!.name });
  expect(await secretsOf('vault')).toEqual([FIRST, SECOND, 'the-last-one']);
});
