import { World } from '../../world.testing';

let world: World;
const web = () => world.instance('web');

beforeEach(() => {
  world = new World('h1');
  world.launch('web');
});

test('a panic and a hang each have their reason, and back off together', () => {
  world.report('web', 'failed', { crash: 'panic' });
  expect(web()).toMatchObject({ state: 'pending', reasonCode: 'guest-panicked', deadline: { ms: 1000 } });
  world.expire('web');
  world.place('web');
  world.report('web', 'running');
  world.report('web', 'failed', { crash: 'watchdog' });
  expect(web()).toMatchObject({
    reasonCode: 'guest-hung',
    reason: 'it hung, and its watchdog fired on h1; starting it again after 2 s',
  });
});

test('the crashes that a host has dealt with itself are logged once', () => {
  const reboots = { crash: 'panic', count: 3 } as const;
  expect(world.report('web', 'running', { reboots })).toEqual(['instance.rebooted']);
  expect(world.log.at(-1)?.data).toMatchObject({ state: 'running', reasonCode: 'guest-panicked', times: 3 });
  expect(world.report('web', 'running', { reboots })).toEqual([]);
  world.report('web', 'running', { reboots: { crash: 'watchdog', count: 4 } });
  expect(world.log.at(-1)?.data).toMatchObject({ reasonCode: 'guest-hung', times: 1 });
});
