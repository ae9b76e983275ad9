import { Inventory } from './inventory';

const row = (id: string, state = 'running') => ({ id, state }) as any;
const destroyed = (id: string, position: number) =>
  ({
    id: String(position),
    type: 'drover.instance.destroyed',
    subject: `instance/${id}`,
    data: { state: 'destroyed' },
  }) as any;

function inventoryOf(...answers: [position: number, ...rows: any[]][]) {
  const ask = jest.fn(async () => {
    const [position, ...instances] = answers.shift()!;
    return { position, instances };
  });
  return { ask, inventory: new Inventory(ask) };
}

test('it asks only for what changed, and keeps the order and the rest', async () => {
  const { ask, inventory } = inventoryOf([5, row('a'), row('b')], [7, row('a', 'paused'), row('c')], [8]);
  const [, b] = await inventory.read('p');
  const changed = await inventory.read('p');
  expect(changed).toEqual([row('a', 'paused'), row('b'), row('c')]);
  expect(changed[1]).toBe(b);
  expect(await inventory.read('p')).toBe(changed);
  expect(ask.mock.calls.flat()).toEqual([{ project: 'p' }, { project: 'p', since: 5 }, { project: 'p', since: 7 }]);
});

test('an answer from before an end does not bring the instance back', async () => {
  const { inventory } = inventoryOf([5, row('a')], [6, row('a', 'destroying')], [7, row('a', 'destroying')], [9]);
  await inventory.read(undefined);
  inventory.note(destroyed('a', 8));
  for (let reads = 0; reads < 3; reads++) expect(await inventory.read(undefined)).toEqual([]);
});

test('another project, or an event that changes many, has it read whole again', async () => {
  const { ask, inventory } = inventoryOf([5, row('a')], [5, row('b')], [6, row('c')]);
  await inventory.read('p');
  expect(await inventory.read('q')).toEqual([row('b')]);
  inventory.note({ id: '6', type: 'drover.group.freed', subject: 'group/g', data: {} } as any);
  expect(await inventory.read('q')).toEqual([row('c')]);
  expect(ask.mock.calls.flat()).toEqual([{ project: 'p' }, { project: 'q' }, { project: 'q' }]);
});
