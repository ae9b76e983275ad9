import { DEFAULT_SETTINGS } from '#libs/domain';
import { natsOptions, FAST_PINGS } from './connect';

test('an agent leaves a dead NATS server within the default host timeout', () => {
  const options = { ...natsOptions({ url: 'nats://127.0.0.1' }, 'h1'), ...FAST_PINGS };
  const leavesAfterMs = options.pingInterval! * (options.maxPingOut! + 1) + options.reconnectTimeWait!;
  expect(DEFAULT_SETTINGS.heartbeatMs + leavesAfterMs).toBeLessThan(DEFAULT_SETTINGS.hostTimeoutMs);
});
