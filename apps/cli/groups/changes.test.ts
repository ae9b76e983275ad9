import { render } from '../core/output/text';
import { changeLines, changesBetween } from './changes';

test('a diff has the fields that differ, and of a script only the lines between its like ends', () => {
  const before = { imageDigest: 'a', spec: { template: { cores: 1, userData: 'x\ny\nz' }, health: { http: {} } } };
  const after = { imageDigest: 'b', spec: { template: { cores: 1, userData: 'x\nnew\ny\nz' } } };
  const lines = changesBetween(before, after).flatMap(changeLines);
  expect(lines.map((line) => render(line))).toEqual([
    ...['template.userData, from line 2', '+ new'],
    ...['health.http', '- {}'],
    ...['imageDigest', '- a', '+ b'],
  ]);
});
