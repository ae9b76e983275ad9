import { setImmediate as settle } from 'node:timers/promises';
import { RequestWindow } from './request-window';

function requests() {
  const window = new RequestWindow();
  const open = new Map<string, () => void>();
  const ask = (name: string, bytes: number, timeoutMs = 60_000) =>
    window.run(bytes, timeoutMs, () => new Promise<void>((answer) => open.set(name, answer)));
  const answer = async (...names: string[]): Promise<string[]> => {
    for (const name of names) {
      open.get(name)?.();
      open.delete(name);
    }
    await settle();
    return [...open.keys()];
  };
  return { ask, answer };
}

test('short requests go side by side, and a long one goes alone and in its turn', async () => {
  const { ask, answer } = requests();
  void [ask('poll', 200), ask('exec', 2000), ask('write', 350_000), ask('check', 200)];
  expect(await answer()).toEqual(['poll', 'exec']);
  expect(await answer('poll')).toEqual(['exec']);
  expect(await answer('exec')).toEqual(['write']);
  expect(await answer('write')).toEqual(['check']);
  await answer('check');
});

test('a request whose time runs out in line is never sent, and holds up no other', async () => {
  const { ask, answer } = requests();
  void ask('poll', 200);
  const late = ask('write', 350_000, 1);
  void ask('check', 200);
  await expect(late).rejects.toThrow('no turn');
  expect(await answer()).toEqual(['poll', 'check']);
  expect(await answer('poll', 'check')).toEqual([]);
});
