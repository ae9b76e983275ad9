import { setImmediate as nextTurn } from 'node:timers/promises';
import { Slots } from './slots';

test('a free slot goes to the group that has fewest, and one who gives up waiting takes none', async () => {
  const [slots, leaving] = [new Slots(2), new AbortController()];
  const running = new Map<string, () => void>();
  const use = (name: string, signal = new AbortController().signal) =>
    slots.use(name[0]!, signal, () => new Promise<void>((resolve) => running.set(name, resolve)));
  const finish = async (name: string) => {
    running.get(name)!();
    running.delete(name);
    await nextTurn();
    return [...running.keys()];
  };
  for (const name of ['a1', 'a2', 'a3', 'a4']) void use(name);
  const left = use('c1', leaving.signal);
  void use('b1');
  leaving.abort(new Error('enough'));
  await expect(left).rejects.toThrow('enough');
  expect(await finish('a1')).toEqual(['a2', 'b1']);
  expect(await finish('b1')).toEqual(['a2', 'a3']);
});
