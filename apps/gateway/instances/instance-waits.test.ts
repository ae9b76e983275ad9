import { World } from '#libs/domain/world.testing';
import { InstanceWaits } from './instance-waits';

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

test.each(['before', 'during'])('a caller that hangs up %s a wait leaves nothing waiting', async (when) => {
  const world = new World('h1');
  world.create('web');
  const waits = new InstanceWaits({ replica: { cluster: world.cluster, onChanges: () => () => undefined } });
  const hangUp = new AbortController();

  if (when === 'before') hangUp.abort();
  const answer = waits.until(world.instance('web'), ({ state }) => state === 'running', 3_600_000, hangUp.signal);
  hangUp.abort();

  expect(jest.getTimerCount()).toBe(0);
  expect(await answer).toMatchObject({ state: 'pending' });
});
