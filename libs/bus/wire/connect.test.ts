import { DEFAULT_SETTINGS } from '#libs/domain';
import { natsOptions, WATCHFUL } from './connect';

test('an agent leaves a dead NATS server within the timeout that the docs advise for several', () => {
  const options = { ...natsOptions({ url: 'nats://127.0.0.1' }, 'h1'), ...WATCHFUL };
  const leavesAfterMs =
    options.pingInterval! * (options.maxPingOut! + 1) + options.timeout! + options.reconnectTimeWait!;
  expect(DEFAULT_SETTINGS.heartbeatMs + leavesAfterMs).toBeLessThan(10_000);
});
