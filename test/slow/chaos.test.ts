import { join } from 'node:path';
import { Program, ROOT } from '../support/program';

test('a short round of chaos breaks no promise', async () => {
  const chaos = new Program([process.execPath, join(ROOT, 'dist/test/bench/chaos/main.js'), '--short']);
  const { status, stdout, stderr } = await chaos.endsWithin(290_000);
  expect({ status, stderr: status === 0 ? '' : stdout + stderr }).toEqual({ status: 0, stderr: '' });
  expect(stdout.match(/takeover in/g)).toHaveLength(2);
  expect(stdout).toMatch(/^[1-9]\d+ commands acknowledged, none lost or doubled/m);
});
