// The units of a control plane that is not `drover up`, each in the sandbox that systemd gives it.
import { follow, installPackage } from './support/guide';
import { Machine, patiently } from './support/machine';

const control = new Machine('apart', 2, { cores: 2, memory: '3G' });
const places = { 'every machine': [control], 'each control machine': [control], 'the control machine': [control] };

/** It has an address of its own, and needs longer than the guide's `curl` waits. */
const adapt = (script: string): string =>
  script.replaceAll('10.0.0.1', control.address).replace('--retry 90', '--retry 500');

beforeAll(async () => {
  await control.rack();
  await installPackage(places);
  await control.sh(
    'install -d -o 7470 -g 7470 -m 711 /srv/drover; install -d -o 7470 -g 7470 -m 2770 /srv/drover/fencing',
  );
});

afterAll(() => control.remove());

test('the guide starts every service, and they take an image and prepare shared storage', async () => {
  await follow('deploy', ['Services apart', 'Postgres', 'The services'], places, adapt);
  expect(JSON.parse(await control.sh('drover image show tiny --json'))).toMatchObject({ name: 'tiny' });
  await patiently(() => control.sh('test -s /srv/drover/fencing/storage-id'));
  const units = await control.sh("systemctl show --property ActiveState,NRestarts 'drover@*' 'drover-nats@*'");
  expect(units.trim().split('\n\n')).toEqual(Array(7).fill('NRestarts=0\nActiveState=active'));
});
