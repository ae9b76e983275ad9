import { faultsIn } from '../bench/chaos/verdict';

test('the verdict names what is lost, doubled, overfull or fenced', () => {
  const event = (type: string, subject: string, data: object = {}): any => ({
    id: '7',
    type: `drover.${type}`,
    subject,
    data: { name: 'twin', state: 'starting', host: 'h', cores: 1, memoryMiB: 1, ...data },
  });
  const events = [
    event('instance.created', 'instance/a'),
    event('instance.created', 'instance/b'),
    event('host.fenced', 'host/h'),
  ];
  const ledger = { created: new Map([['gone', 'c']]), destroyed: new Set(['a']) };
  expect(faultsIn(events, ledger, { cores: 1, memoryMiB: 8 })).toEqual([
    expect.stringContaining('h is overfull'),
    'host/h was fenced at position 7',
    'twin was created 2 times',
    'the creation of gone is lost',
    'the destruction of a is lost',
  ]);
});
