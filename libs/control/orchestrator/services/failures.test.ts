import { farEndTroubleOf, reasonFields, unitReasonOf, unitTroubleOf } from '#libs/domain';
import { attentionOf } from '../../attention/attention';
import { charmOf, ServiceHarness } from './services.testing';

const BLOG = charmOf('blog', ['requirer db store']);
const DB = charmOf('db', ['provider server store']);
const LOGGER = charmOf('logger', ['requirer host juju-info container'], { subordinate: true });

let harness: ServiceHarness;
beforeEach(() => void (harness = new ServiceHarness()));

/** A service's own trouble, then those of its units. Each must also need attention. */
function troublesIn(name: string) {
  const { cluster } = harness;
  const service = cluster.services.named(name, 'default')[0]!;
  const troubles = [
    { kind: 'service', name, trouble: farEndTroubleOf(cluster, service) },
    ...cluster.units
      .of(service.id)
      .map((unit) => ({ kind: 'unit', name: unit.name, trouble: unitTroubleOf(cluster, unit) })),
  ].flatMap(({ trouble, ...subject }) => (trouble ? { ...subject, project: 'default', ...trouble } : []));
  const signals = { monitorIsHeard: true, contested: [], fenceOf: () => null };
  const { attention } = attentionOf({ cluster, signals, audience: { isAdmin: false, project: 'default' } });
  for (const each of troubles)
    expect(attention).toContainEqual({
      kind: each.kind,
      name: each.name,
      project: 'default',
      detail: expect.stringContaining(each.advice),
    });
  return troubles;
}

const said = (service: string) => troublesIn(service).map(({ name, detail }) => `${name}: ${detail}`);
const reasonOf = (name: string) => reasonFields(unitReasonOf(harness.cluster, harness.unit(name))).reason;
const failing = (name: string, unit: string) =>
  (harness.script = (context) =>
    context.hook === name && context.unit === unit ? { error: 'it exited 1' } : undefined);

function related() {
  harness.deploy(BLOG);
  harness.deploy(DB);
  harness.relate('blog', 'db');
}

test('a unit whose instance is stopped is not at rest, and says how to start it', () => {
  harness.deploy(BLOG, { units: 2 });
  harness.act('Stop', 'blog-1');
  harness.settle();
  expect(reasonOf('blog/1')).toBe('waiting for blog-1, which is stopped');
  expect(troublesIn('blog')).toEqual([
    {
      ...{ kind: 'unit', name: 'blog/1', project: 'default', code: 'instance-down' },
      ...{ detail: 'its instance blog-1 is stopped', advice: 'Run `drover instance start blog-1`.' },
    },
  ]);
  harness.act('Start', 'blog-1');
  harness.settle();
  expect([said('blog'), reasonOf('blog/1')]).toEqual([[], null]);
});

test('a unit whose host is silent names that host', () => {
  harness.deploy(BLOG);
  const { host } = harness.instance('blog-0').run!;
  harness.silence(host);
  expect(reasonOf('blog/0')).toMatch(/^waiting for blog-0, which is orphaned/);
  expect(troublesIn('blog')).toMatchObject([{ code: 'host-silent', advice: expect.stringContaining(`fence ${host}`) }]);
});

test('a charm that says `blocked` needs attention until it says otherwise', () => {
  const says = (state: 'blocked' | 'active', message: string) => ({ effects: { workload: { state, message } } });
  harness.script = ({ hook, unit }) =>
    unit === 'blog/0' && hook !== 'start' ? says('active', '') : says('blocked', 'needs a store');
  harness.deploy(BLOG);
  expect([said('blog'), reasonOf('blog/0')]).toEqual([
    ['blog/0: its charm is blocked: needs a store'],
    'its charm is blocked: needs a store',
  ]);
  harness.deploy(DB);
  harness.relate('blog', 'db');
  expect([said('blog'), reasonOf('blog/0')]).toEqual([[], null]);
});

test('a removal that waits on a failed hook says so, and how to get past it', () => {
  failing('stop', 'blog/0');
  harness.deploy(BLOG);
  harness.ask('RemoveService', { service: 'blog' });
  expect(said('blog')).toEqual(['blog/0: its removal waits: hook failed: "stop": it exited 1']);
  expect(troublesIn('blog')[0]!.advice).toMatch(/resolved blog\/0 --retry.*unit remove blog\/0 --force/);
});

test('a service whose removal waits on a hook at the far end of a relation names that unit', () => {
  failing('server-relation-broken', 'db/0');
  related();
  harness.ask('RemoveService', { service: 'blog', force: true });
  expect(said('blog')).toEqual([
    'blog: its removal waits for db/0: hook failed: "server-relation-broken": it exited 1',
  ]);
  harness.askUnit('ResolveUnit', 'db/0');
  expect(harness.cluster.services.named('blog', 'default')).toEqual([]);
});

test('the removal of a relation that waits on a stopped unit shows at its other end', () => {
  related();
  harness.act('Stop', 'db-0');
  harness.ask('RemoveRelation', { relation: [...harness.cluster.relations.values()][0]!.id });
  expect(said('blog')).toEqual([
    'blog: the removal of the relation "blog:db db:server" waits for db/0: its instance db-0 is stopped',
  ]);
});

test("a unit whose removal waits on its subordinate's failed hook names that one", () => {
  failing('stop', 'logger/0');
  harness.deploy(BLOG);
  harness.deploy(LOGGER);
  harness.relate('logger', 'blog');
  harness.askUnit('RemoveUnit', 'blog/0');
  expect(said('blog')).toEqual(['blog/0: its removal waits for logger/0: hook failed: "stop": it exited 1']);
});
