import { charmOf, ServiceHarness } from './services.testing';

const option = (type: 'int' | 'string') => ({ type, default: null, description: '' });
const BLOG = charmOf('blog', ['requirer db store'], { options: { port: option('int'), title: option('string') } });

let harness: ServiceHarness;
beforeEach(() => void (harness = new ServiceHarness()));

const instanceOf = (unit: string) => harness.cluster.instances.get(harness.unit(unit).instance!)!;

test.each([
  [{ name: 'a/b' }, 'name'],
  [{ name: 'blog-2' }, 'name'],
  [{ charm: 'cs:precise/blog' }, 'charm'],
  [{ constraints: 'mem=lots' }, 'constraints'],
  [{ constraints: 'cpu-cores=9999', units: 0 }, 'constraints'],
  [{ constraints: 'arch=arm' }, 'constraints'],
  [{ config: { port: '0755' } }, 'config.port'],
  [{ config: { title: 1.1 } }, 'config.title'],
  [{ config: { constructor: 'x' } }, 'config.constructor'],
  [{ template: { driver: 'sim', labels: { 'drover.service': 'db' } } }, 'template.labels'],
  [{ template: {} }, 'template.image'],
  [{ template: { driver: 'sim', nics: [{ network: 'none' }] } }, 'template.nics[0].network'],
  [{ to: 'nowhere' }, 'to'],
])('a deploy with %j is refused whole', (request, field) => {
  expect(harness.deploy(BLOG, request)).toMatchObject({ field });
  expect(harness.log.at(-1)?.type).toBe('charm.stored');
});

test("constraints override the project's key by key, and are frozen on each unit", () => {
  harness.ask('ChangeProject', { constraints: 'cpu=1.5  mem=1G' });
  harness.deploy(BLOG, { constraints: 'mem=512' });
  harness.ask('ChangeService', { service: 'blog', changes: { constraints: 'cpu-cores= tags=ssd' } });
  harness.ask('AddUnits', { service: 'blog' });
  expect(['blog/0', 'blog/1'].map((unit) => [harness.unit(unit).constraints, instanceOf(unit).spec])).toMatchObject([
    ['cpu=1.5 mem=512', { cores: 2, memoryMiB: 512 }],
    ['cpu-cores= mem=1G tags=ssd', { cores: 1, memoryMiB: 1024, hostLabels: { ssd: 'true' } }],
  ]);
});

test('a unit takes a named instance that meets its constraints, or a new one', () => {
  harness.launch('mine');
  harness.deploy(BLOG, { units: 2, constraints: 'mem=512M' });
  expect(instanceOf('blog/0').run?.host).not.toBe(instanceOf('blog/1').run?.host);
  expect(harness.ask('AddUnits', { service: 'blog', to: 'mine' })).toMatchObject({
    detail: "to: mine misses the unit's constraints: it has 256 of the 512 MiB of memory",
  });
  expect(harness.askUnit('AssignUnit', 'blog/0', { instance: 'blog-0' })).toEqual([]);
  expect(harness.askUnit('AssignUnit', 'blog/0', { instance: 'blog-1' })).toMatchObject({ code: 'conflict' });
  harness.askUnit('UnassignUnit', 'blog/0');
  harness.askUnit('RemoveUnit', 'blog/1');
  harness.ask('AddUnits', { service: 'blog', count: 2 });
  expect(['blog/2', 'blog/3'].map((unit) => instanceOf(unit).spec.name)).toEqual(['blog-2', 'blog-3']);
});

test('no unit is given an instance that another has left its data on, and that one may go back', () => {
  harness.deploy(BLOG, { units: 2 });
  harness.act('Change', 'blog-1', { changes: { protected: true } });
  harness.askUnit('UnassignUnit', 'blog/0');
  harness.askUnit('RemoveUnit', 'blog/1');
  harness.deploy(BLOG, { name: 'news', units: 2 });
  harness.ask('AddUnits', { service: 'blog' });
  harness.askUnit('AssignUnit', 'blog/0');
  const names = ['news/0', 'news/1', 'blog/2', 'blog/0'].map((unit) => instanceOf(unit).spec.name);
  expect(names).toEqual(['news-0', 'news-1', 'blog-2', 'blog-0']);
});

test('a unit does not go back to its instance once another has been put there', () => {
  harness.deploy(BLOG);
  harness.askUnit('UnassignUnit', 'blog/0');
  harness.deploy(BLOG, { name: 'news', to: 'blog-0' });
  harness.askUnit('UnassignUnit', 'news/0');
  for (const unit of ['blog/0', 'news/0']) harness.askUnit('AssignUnit', unit);
  expect(['blog/0', 'news/0'].map((unit) => instanceOf(unit).spec.name)).toEqual(['blog-0-2', 'news-0']);
});

test('an operator neither gives nor takes the label of an instance that was made for units', () => {
  const labels = { 'drover.service': 'blog' };
  const request = { name: 'copy', driver: 'sim', labels };
  harness.launch('mine');
  expect(harness.ask('CreateInstances', { request })).toMatchObject({ field: 'labels' });
  expect(harness.act('Change', 'mine', { changes: { labels } })).toMatchObject({ field: 'labels' });
  harness.ask('ImportInstance', { request, blobs: { root: { digest: 'sha256:0', virtualMiB: 1 } } });
  expect(harness.instance('copy').spec.labels).toEqual({});
  harness.deploy(BLOG);
  harness.act('Change', 'blog-0', { changes: { labels: { tier: 'web' } } });
  expect(instanceOf('blog/0').spec.labels).toEqual({ ...labels, tier: 'web' });
});

test("the limit on a service's settings counts bytes", () => {
  expect(harness.deploy(BLOG, { config: { title: '界'.repeat(90_000) } })).toMatchObject({ code: 'too-large' });
});

test('a unit that is removed on its way to a new instance takes both with it', () => {
  harness.deploy(BLOG);
  for (const type of ['UnassignUnit', 'AssignUnit'] as const)
    harness.must({ type, project: 'default', service: 'blog', unit: '0' });
  expect(harness.cluster.instances.size).toBe(2);
  harness.askUnit('RemoveUnit', 'blog/0');
  expect(harness.cluster.instances.size).toBe(0);
});

test('an instance outlasts its last unit if another is on its way there', () => {
  harness.deploy(BLOG, { units: 2 });
  harness.script = ({ unit, hook }) =>
    unit === 'blog/1' && hook === 'stop' ? { error: 'it exited with 1' } : undefined;
  harness.askUnit('UnassignUnit', 'blog/1');
  harness.askUnit('AssignUnit', 'blog/1', { instance: 'blog-0' });
  harness.askUnit('RemoveUnit', 'blog/0');
  harness.askUnit('ResolveUnit', 'blog/1');
  expect([harness.unitNames, instanceOf('blog/1').spec.name]).toEqual([['blog/1'], 'blog-0']);
});

test("an operator's own instance outlasts its unit", () => {
  harness.launch('mine');
  harness.deploy(BLOG, { to: 'mine' });
  harness.ask('RemoveService', { service: 'blog' });
  expect([harness.unitNames, harness.instance('mine').state]).toEqual([[], 'running']);
});

test('an upgrade must keep the endpoints in use, and drops the settings that no longer fit', () => {
  harness.deploy(BLOG, { config: { port: 80, title: 'x' } });
  harness.deploy(charmOf('db', ['provider server store']));
  harness.relate('blog', 'db');
  const upgradeTo = (content: typeof BLOG) => {
    harness.ask('StoreCharm', { content });
    return harness.ask('UpgradeService', { service: 'blog' });
  };
  expect(upgradeTo(charmOf('blog', ['requirer db other']))).toMatchObject({
    detail: expect.stringMatching(/lacks the endpoint db/),
  });
  const options = { port: option('string'), title: option('string') };
  expect(upgradeTo(charmOf('blog', ['requirer db store', 'peer ring ring'], { options }))).toEqual([
    'service.upgraded',
    'service.configured',
    'relation.created',
  ]);
  expect(harness.cluster.services.named('blog', 'default')[0]?.secrets.settings).toEqual({ title: 'x' });
  expect(['blog', 'blog-1'].map((charm) => harness.ask('DeleteCharm', { charm }))).toMatchObject([
    { code: 'in-use' },
    ['charm.deleted'],
  ]);
});

test.each([
  ['blog/x', 'invalid'],
  ['blog/7', 'not-found'],
  ['none/0', 'not-found'],
])('the unit %s is refused by its name', (name, code) => {
  harness.deploy(BLOG);
  expect(harness.askUnit('RemoveUnit', name)).toMatchObject({ code, detail: expect.stringContaining(`"${name}"`) });
});

test('the image in the template of a service is in use, even while it has no units', () => {
  const content = { digest: 'sha256:a', sizeBytes: 1, virtualMiB: 1, format: 'raw' };
  harness.ask('StoreImage', { name: 'base', content, replace: false });
  harness.deploy(BLOG, { units: 0, template: { image: 'base' } });
  expect(harness.ask('DeleteImage', { image: 'base' })).toMatchObject({
    detail: 'the image base is in the template of the service blog',
  });
});
