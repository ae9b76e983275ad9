import { host1, isReady, useCluster } from './support/cluster';
import { Guest } from './support/guest';
import { patiently } from './support/machine';

// Jest runs these in the order given, and the cluster needs the agent to clear away the guest.
afterAll(() => host1.sh('drover join --reset </dev/null'));

useCluster();

const guest = new Guest('watched');

const deviceState = async (): Promise<string> => (await host1.sh('cat /sys/class/watchdog/watchdog0/state')).trim();

beforeAll(async () => {
  await guest.create({ ha: true, host: host1.name });
  await host1.sh('drover join --watchdog-device /dev/watchdog </dev/null');
  await isReady(host1);
});

test.each([
  ['its watchdog process freezes', 'kill -STOP $(cat /var/lib/drover-agent/guard/watchdog.pid)'],
  [
    'its kernel hangs',
    "echo 0 >/proc/sys/kernel/panic; setsid sh -c 'sleep 2; echo c >/proc/sysrq-trigger' >&- 2>&- &",
  ],
])('the device resets a host when %s, and the guest returns', async (_, fault) => {
  const [guestBoot, hostBoot] = [await guest.answers(), await host1.bootId()];
  expect(await deviceState()).toBe('active');
  await host1.sh(`sync; ${fault}`);
  await patiently(async () => expect(await host1.bootId()).not.toBe(hostBoot));
  await patiently(async () => expect(await guest.answers()).not.toBe(guestBoot));
});

test('an orderly end of its guests disarms the device', async () => {
  const hostBoot = await host1.bootId();
  await host1.sh('drover down --dir /var/lib/drover-agent');
  expect(await deviceState()).toBe('inactive');
  expect(await host1.bootId()).toBe(hostBoot);
});
