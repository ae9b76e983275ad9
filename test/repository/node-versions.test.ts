import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { intersects, satisfies, subset } from 'semver';
import { ROOT } from '../support/program';

const read = (name: string) => readFileSync(join(ROOT, name), 'utf8');
const range: string = JSON.parse(read('package.json')).engines.node;

test('every Node.js that drover allows is allowed by all that it installs, and so is this one', () => {
  const packages = Object.entries<any>(JSON.parse(read('package-lock.json')).packages);
  const stricter = packages.filter(([, { engines }]) => engines?.node && !subset(range, engines.node));
  expect(stricter.map(([name, { engines }]) => `${name}: ${engines.node}`)).toEqual([]);
  expect(satisfies(process.versions.node, range)).toBe(true);
});

test.each(['18.20.8', '20.18.3', '21.7.3', '22.12.0', '23.11.1', '24.10.0'])('set-up refuses Node.js %s', (version) => {
  const pretend = `data:text/javascript,Object.defineProperty(process.versions,'node',{value:'${version}'})`;
  const run = spawnSync(process.execPath, ['--import', pretend, join(ROOT, 'scripts/setup.mjs')], {
    encoding: 'utf8',
    timeout: 30_000,
  });
  expect(run).toMatchObject({ status: 1, stderr: `drover needs Node.js ${range}, and this is ${version}.\n` });
});

test("the images' Node.js is an allowed one, and later than 20, which gets no more fixes", () => {
  const majors = [...read('Dockerfile').matchAll(/^FROM node:(\d+)/gm)].map(([, major]) => major);
  expect(majors).toHaveLength(2);
  for (const major of majors) expect([intersects(major, range), Number(major) > 20]).toEqual([true, true]);
});
