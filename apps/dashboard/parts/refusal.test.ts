import { besideField } from './refusal';

test("a message beside its field drops the field's API name, unless it is about a part of the field", () => {
  expect(besideField('sizeMiB: cannot shrink from 200 MiB', 'sizeMiB')).toBe('cannot shrink from 200 MiB');
  expect(besideField('forwards[1].hostPort: is taken', 'forwards')).toBe('forwards[1].hostPort: is taken');
});
