import type { Instance } from '#libs/domain';
import { requireScreen } from './require-screen';

const run = { id: 'r1', host: 'h1' };
const running = (driver: string, version: number) =>
  ({ state: 'running', run, spec: { driver }, hardware: { version } }) as Instance;

test('a guest of hardware version 1, or a simulated one, is told why it has no screen', () => {
  expect(requireScreen(running('qemu', 2))).toBe(run);
  expect(() => requireScreen(running('qemu', 1))).toThrow(/version 1, which has no screen. Stop it and start it/);
  expect(() => requireScreen(running('sim', 2))).toThrow('simulated');
});
