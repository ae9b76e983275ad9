// The cluster that the lab's tests share. Whichever file runs first racks it, and installs drover as the manual says.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { Api } from '../../support/api';
import { once } from '../../support/limit';
import { follow, installPackage } from './guide';
import { LAB, Machine, patiently } from './machine';

export const control = new Machine('control', 1);
export const storage = new Machine('storage', 5, { memory: '1G' });
export const host1 = new Machine('host1', 11);
/** It has an older processor. */
export const host2 = new Machine('host2', 12, { cpu: 'max,-avx2,-bmi2,-sse4.2' });
export const hosts = [host1, host2];

export const machineOf = ({ host }: { host: string }): Machine => hosts.find(({ name }) => name === host)!;
export const otherThan = (host: Machine): Machine => hosts.find((each) => each !== host)!;

/** An agent that starts, or a guest that boots, takes all of its emulated machine for a while. */
export const LONG_TIMERS = { hostTimeoutMs: 90_000, leaseMs: 120_000, startTimeoutMs: 600_000, stopGraceMs: 120_000 };

const LOGIN = join(LAB, 'login.json');

async function install(): Promise<void> {
  const places = {
    'the storage machine': [storage],
    'every machine': [control, ...hosts],
    'the control machine': [control],
    'each control machine': [control],
    'each host': hosts,
  };
  await Promise.all([control, storage, ...hosts].map((machine) => machine.rack()));
  await installPackage(places);
  await follow('shared-storage', ['Export the folder', 'Mount it'], places);
  await follow('deploy', ['The short way', 'Join the hosts'], places);
  const { token } = JSON.parse(await control.sh('cat /var/lib/drover/admin.json'));
  writeFileSync(LOGIN, JSON.stringify({ token, ca: await control.sh('cat /var/lib/drover/ca.pem') }));
}

/** Jest's `fetch` cannot be given an authority to trust, so a port on loopback adds the TLS. */
async function reachGateway(): Promise<Api> {
  const { token, ca } = JSON.parse(readFileSync(LOGIN, 'utf8'));
  const relay = createServer((near) => {
    const far = connect({ host: control.address, port: 7470, ca });
    near.unref().on('error', () => far.destroy());
    far.unref().on('error', () => near.destroy());
    near.pipe(far).pipe(near);
  });
  await once(relay.listen(0, '127.0.0.1').unref(), 'listening');
  return new Api(`http://127.0.0.1:${(relay.address() as AddressInfo).port}`, token);
}

export let api: Api;

/** Waits until what is at the path has these fields. */
export const shows = (path: string, fields: object): Promise<any> =>
  patiently(async () => {
    const body = await api.get(path);
    expect(body).toMatchObject(fields);
    return body;
  });

export const isReady = ({ name }: Machine): Promise<unknown> =>
  shows(`/v1/hosts/${name}`, { state: 'up', cordoned: false, features: expect.arrayContaining(['fencing']) });

/** A file's tests begin with two hosts that are ready, and leave no instance. */
export function useCluster(): void {
  beforeAll(async () => {
    if (!existsSync(LOGIN)) await install();
    api = await reachGateway();
    await patiently(() => api.patch('/v1/settings', LONG_TIMERS));
    await Promise.all(hosts.map(isReady));
  });

  afterAll(async () => {
    for (const { id } of (await api.get('/v1/instances')).items) await api.delete(`/v1/instances/${id}`);
    await shows('/v1/instances', { items: [] });
    await api.emptyTrash();
    await patiently(async () => expect(await storage.sh('find /srv/drover -name "*-root.*"')).toBe(''));
  });
}
