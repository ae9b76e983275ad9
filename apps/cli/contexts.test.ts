import { nameFor } from './contexts';

test('a second cluster on a host does not take the name of the first', () => {
  const saved = { current: null, contexts: [{ name: 'lab', url: 'https://lab:7470', token: 'a' }] };
  expect(nameFor(saved, 'https://lab:7470')).toBe('lab');
  expect(nameFor(saved, 'https://lab:7471')).toBe('lab:7471');
});
