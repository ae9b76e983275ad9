// The units of a control plane that is not `drover up`, each in the sandbox that systemd gives it.
import { follow, installPackage } from './support/guide';
import { Machine, patiently } from './support/machine';

const control = new Machine('apart', 2, { cores: 2, memory: '3G' });
const storage = new Machine('apart-storage', 6, { memory: '1G' });
const places = {
  'the storage machine': [storage],
  'every machine': [control],
  'each control machine': [control],
  'the control machine': [control],
};

/** They have addresses of their own, and need longer than the guide's `curl` waits. */
const adapt = (script: string): string =>
  script
    .replaceAll('10.0.0.1', control.address)
    .replace('10.0.0.5', storage.address)
    .replace('--retry 90', '--retry 500');

beforeAll(async () => {
  await Promise.all([control.rack(), storage.rack()]);
  await installPackage(places);
  await follow('shared-storage', ['Export the folder', 'Mount it'], places, adapt);
});

afterAll(() => Promise.all([control.remove(), storage.remove()]));

test('the guide starts every service, and they take an image and prepare shared storage', async () => {
  await follow('deploy', ['Services apart', 'Postgres', 'The services'], places, adapt);
  expect(JSON.parse(await control.sh('drover image show tiny --json'))).toMatchObject({ name: 'tiny' });
  await patiently(() => control.sh('test -s /srv/drover/fencing/storage-id'));
  const units = await control.sh("systemctl show --property ActiveState,NRestarts 'drover@*' 'drover-nats@*'");
  expect(units.trim().split('\n\n')).toEqual(Array(8).fill('NRestarts=0\nActiveState=active'));
});

test("the gateway keeps an image's blob on NFS, and deletes it with the image", async () => {
  const blobs = () => storage.sh('find /srv/drover/gateways/blobs -type f -size +1M');
  expect(await blobs()).toMatch(/^\S+\n$/);
  await control.sh('drover image delete tiny');
  await patiently(async () => expect(await blobs()).toBe(''));
});
