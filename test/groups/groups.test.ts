import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sharedCluster } from '../support/cluster';
import { ROOT } from '../support/program';
import { SmallAgent } from '../support/small-agent';

const cluster = sharedCluster(['--sim-hosts', '2']);

const cli = (line: string, ...more: string[]) => cluster.cli('group', ...line.split(' '), ...more);

async function ok(line: string, ...more: string[]): Promise<string> {
  const outcome = await cli(line, ...more);
  expect(outcome).toMatchObject({ status: 0 });
  return outcome.stdout;
}

function file(name: string, text: string): string {
  const path = join(cluster.scratch, name);
  writeFileSync(path, text);
  return path;
}

const spec = (size: number, template: object = {}) => ({ size, template: { driver: 'sim', ...template } });
const put = (path: string, body: object) => cluster.api.ok('PUT', `/v1/groups/${path}`, body);
const converged = (name: string) => cluster.api.shows(`/v1/groups/${name}`, { converged: true });

async function members(name: string, field = 'name'): Promise<string[]> {
  return (await cluster.api.get(`/v1/instances?group=${name}`)).items.map((instance: any) => instance[field]);
}

test('pretend gives the plan of the commit and changes nothing, and a retry gets the same answer', async () => {
  await put('plan', spec(3));
  await converged('plan');
  const next = spec(2, { cores: 2 });
  const pretended = await put('plan?pretend=true', next);
  expect(pretended).toMatchObject({ revision: 2, plan: { create: 0, destroy: 1, replace: 2 } });
  expect(await cluster.api.get('/v1/groups/plan')).toMatchObject({ revision: 1, size: 3, converged: true });

  const keyed = (body: object) => cluster.api.send('PUT', '/v1/groups/plan', body, { 'idempotency-key': 'k' });
  expect((await keyed(next)).body).toEqual(pretended);
  await converged('plan');
  expect((await keyed(next)).body).toEqual(pretended);
  expect((await keyed(spec(9))).body).toMatchObject({ code: 'conflict' });
  expect(await members('plan', 'cores')).toEqual([2, 2]);

  expect(await ok('diff plan')).toBe('template.cores\n+ 2\n');
  expect(await ok('rollback plan')).toMatch(
    /^Rolling plan back: Performing a rolling update on 2 instances\n.*template.cores\n.*\n.*\nplan is converged at revision 3: 2 of 2 healthy\n$/,
  );
  expect(await members('plan', 'cores')).toEqual([1, 1]);
});

test('a group is scaled, thinned, freed, adopted from its own spec, and destroyed', async () => {
  expect(await ok('commit', file('life.yaml', 'size: 2\ntemplate:\n  driver: sim\n'))).toBe(
    'Committed life, revision 1: Managing 2 instances\nlife is converged at revision 1: 2 of 2 healthy\n',
  );
  await ok('scale life 4');
  const stranger = await cluster.api.send('POST', '/v1/groups/life/destroy-instances', { instances: ['life-1', 'x'] });
  expect(stranger.status).toBe(404);
  await ok('destroy-instances life life-2 life-2');
  expect(await members('life')).toEqual(['life-1', 'life-3', 'life-4']);

  const ids = await members('life', 'id');
  const saved = file('saved.yaml', await ok('inspect life'));
  expect(await ok('free life')).toContain('leaves 3 instances');
  expect(await cluster.api.get('/v1/instances/life-1')).toMatchObject({ state: 'running', group: null });
  await ok('commit', saved);
  expect(await members('life', 'id')).toEqual(ids);

  expect(await ok('destroy life')).toBe('life is destroyed\n');
  for (const id of ids) expect(await cluster.api.get(`/v1/instances/${id}`)).toMatchObject({ state: 'destroyed' });
});

test('a label changes in place, and a scale and a rollback name what they would destroy', async () => {
  const template = { diskMiB: 64, disks: [{ name: 'data', sizeMiB: 8 }] };
  await put('keep', spec(3, template));
  await converged('keep');
  const ids = await members('keep', 'id');
  const labelled = file('keep.json', JSON.stringify(spec(3, { ...template, labels: { team: 'shop' } })));
  expect(await ok('commit', labelled)).toMatch(
    /: Changing 3 instances in place\nChanges in place:? +template.labels\n/,
  );
  expect(await members('keep', 'labels')).toEqual(Array(3).fill({ team: 'shop' }));
  expect(await ok('rollback keep --pretend')).toContain('Would roll keep back: Changing 3 instances in place');
  expect(await ok('scale keep 2 --pretend')).toMatch(/Destroys:? +keep-3, with its disks root, data\n$/);
  expect(await members('keep', 'id')).toEqual(ids);
  expect(await cluster.api.get('/v1/groups/keep')).toMatchObject({ size: 3, revision: 2 });

  const keyed = () => cluster.api.send('POST', '/v1/groups/keep/scale', { size: 2 }, { 'idempotency-key': 'shrink' });
  const { plan } = (await keyed()).body;
  expect(plan).toMatchObject({ destroy: 1, members: [{ name: 'keep-3', fate: 'destroy', disks: ['root', 'data'] }] });
  await converged('keep');
  expect([(await keyed()).body.plan, await members('keep', 'id')]).toEqual([plan, ids.slice(0, 2)]);
});

test("a flavor's new check reaches the hosts of the members that stay", async () => {
  await put('checked', spec(2));
  await converged('checked');
  const ids = await members('checked', 'id');
  await put('checked', { ...spec(2), flavor: { plugin: 'vanilla', properties: { health: { tcp: 80 } } } });
  await cluster.api.shows('/v1/groups/checked', { revision: 2, converged: true, update: { state: 'done' } });
  expect(await members('checked', 'id')).toEqual(ids);
});

test('a refusal has its line, and leaves an update alone', async () => {
  await put('busy', spec(1));
  await converged('busy');
  await put('busy', { ...spec(1, { hostLabels: { rack: 'none' } }), update: { maxSurge: 1 } });
  const { update } = await cluster.api.get('/v1/groups/busy');
  const text = 'id: busy\nproperties:\n  allocation: {size: 5}\n  instance:\n    plugin: sim\n    properties:\n';
  const path = file('bad.yaml', `${text}      nics:\n        - network: nowhere\n`.replaceAll('\n', '\r\n'));
  expect(await cli('commit', path)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining(`${path}:8: Properties.Instance.Properties.nics[0].network: `),
  });
  expect(await cluster.api.get('/v1/groups/busy')).toMatchObject({
    revision: 2,
    size: 1,
    update: { state: 'rolling', startedAt: update.startedAt },
  });
  expect(await cli('wait busy --timeout 0')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('time is up'),
  });
});

test.each([
  ['rollback', /rollback was rolled back, as the update to revision 2 failed/],
  ['pause', /pause needs an operator: its update failed/],
])('a commit whose update fails into a %s exits with the cause', async (onFailure, cause) => {
  await put(onFailure, spec(1));
  await converged(onFailure);
  const bad = { ...spec(1, { hostLabels: { rack: 'none' } }), update: { maxSurge: 1, timeoutSeconds: 0.2, onFailure } };
  expect(await cli('commit', file(`${onFailure}.json`, JSON.stringify(bad)))).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(cause),
  });
});

test('user data and init lines are in the spec, and in no event', async () => {
  const secretive = (version: number) => ({
    ...spec(1, { userData: `#!/bin/sh\necho hush-${version}` }),
    flavor: { plugin: 'combo', properties: { flavors: [{ plugin: 'vanilla', properties: { init: ['hush-init'] } }] } },
  });
  for (const version of [1, 2]) {
    await put('quiet', secretive(version));
    await converged('quiet');
  }
  await cluster.api.post('/v1/groups/quiet/rollback');
  expect((await converged('quiet')).spec).toEqual(secretive(1));
  const log = JSON.stringify(await cluster.api.events());
  expect(log).toContain('quiet-3');
  expect(log).not.toContain('hush');
});

test("InfraKit's envelope names the group, its attachments are disks, and a label keeps its spelling", async () => {
  const text = `kind: group
metadata: { name: crew }
properties:
  Allocation: { Size: "1" }
  Instance: { Plugin: simulator/compute, Properties: { disks: [{ name: data, sizeMiB: 8 }] } }
  Flavor:
    Plugin: flavor-combo
    Properties:
      - Plugin: flavor-vanilla
        Properties: { Tags: { version: 1.10 }, Attachments: [{ ID: data, Type: ebs }, { ID: logs, Type: ebs }] }
`;
  const path = file('envelope.yml', text);
  expect(await ok('commit', path)).toContain('crew is converged');
  const disks = [
    { name: 'data', sizeMiB: 8 },
    { name: 'logs', sizeMiB: 1024 },
  ];
  expect(await cluster.api.get('/v1/instances/crew-1')).toMatchObject({ labels: { version: '1.10' }, disks });
  expect(await ok('commit', file('crew.yml', await ok('inspect crew')))).toContain('revision 1: Noop');
  expect(await ok('commit --pretend --name other', path)).toContain('Would commit other');
});

test('the example is accepted as it is', async () => {
  expect(await ok('commit --pretend', join(ROOT, 'examples/groups/web.yaml'))).toBe(
    'Would commit web, revision 1: Managing 3 instances\n',
  );
});

test('a group needs attention if a member fits nowhere, and not while one only boots', async () => {
  const agent = await SmallAgent.join(cluster, 'slow');
  agent.onStart = { state: 'starting' };
  await put('booting', spec(1, { host: 'slow' }));
  await put('homeless', spec(1, { hostLabels: { rack: 'none' } }));
  await cluster.api.shows('/v1/groups/booting', { reason: expect.stringContaining('is starting') });
  await cluster.api.shows('/v1/groups/homeless', { reason: expect.stringContaining('is pending: ') });
  const names = (await cluster.api.get('/v1/cluster')).attention.map(({ name }: any) => name);
  expect(names).toContain('homeless');
  expect(names).not.toContain('booting');
});
