// Each of a case's members is taken in as `bootstrap` by a commit of the spec that it is said to be from. After
// the case's own command the real orchestrator runs, and what it did must match the plan.
import { GroupHarness } from '#libs/control/orchestrator/groups/groups.testing';
import type { GroupSpec } from '#libs/domain';
import { testCases } from './cases.testing';

const ERRORS: Record<string, RegExp> = {
  'allocation-change': /that cannot change/,
  'two-allocations': /give one of the two/,
  'no-allocation': /this or logicalIds is needed/,
  'unknown-instance': /has no member "i-9"/,
  'quorum-not-resizable': /cannot be resized/,
};

function specOf({ size, logicalIds, instance, flavor }: any, never?: string): GroupSpec {
  const properties = { init: [flavor.init] };
  const template = { driver: 'sim', ...instance };
  return {
    size,
    logicalIds,
    template,
    flavor: { plugin: 'vanilla', properties },
    update: never ? { never } : undefined,
  };
}

function harnessOf({ instances, oldSpec, newSpec }: any) {
  const harness = new GroupHarness();
  for (const name of ['v1', 'v2', 'other']) {
    const content = { digest: `sha256:${name}`, sizeBytes: 1, virtualMiB: 1, format: 'qcow2' } as const;
    harness.must({ type: 'StoreImage', project: 'default', name, content, replace: false });
  }
  const specs: any = { old: oldSpec, new: newSpec, other: { ...oldSpec, instance: { image: 'other' } } };
  for (const { id, config, logicalId } of instances) {
    const labels = { 'drover.group': 'web', ...(logicalId && { 'drover.logical-id': logicalId }) };
    harness.launch(id, { labels: config === 'none' ? labels : { ...labels, 'drover.config': 'bootstrap' } });
    if (config === 'none') continue;
    const allocation = logicalId ? { logicalIds: oldSpec.logicalIds } : { size: 0, logicalIds: undefined };
    harness.must({
      type: 'CommitGroup',
      project: 'default',
      group: 'web',
      spec: { ...specOf(specs[config]), ...allocation },
    });
    harness.tell('FreeGroup');
  }
  if (oldSpec) harness.must({ type: 'CommitGroup', project: 'default', group: 'web', spec: specOf(oldSpec) });
  return harness;
}

testCases('group-update-plans.json', (given: any) => {
  const harness = harnessOf(given);
  const { position } = harness.cluster;
  const spec = given.newSpec && specOf(given.newSpec, given.selfPolicy === 'never' ? given.self : undefined);
  const pretended = spec && harness.pretend(spec);
  const outcome = spec
    ? harness.tell('CommitGroup', { spec })
    : harness.tell('DestroyMembers', { instances: given.destroyInstances });
  if (given.error) {
    expect(outcome).toMatchObject({ detail: expect.stringMatching(ERRORS[given.error]!) });
    return expect(harness.cluster.position).toBe(position);
  }
  const { text, size, create, destroy, update } = given.expected;
  if (spec) expect(pretended).toMatchObject({ explanation: text, create, destroy, replace: update, change: 0 });
  else expect(harness.group.size).toBe(size);
  harness.settle();
  const count = (type: string) => harness.log.slice(position).filter((event) => event.type === type).length;
  expect([count('instance.created'), count('instance.destroyed')]).toEqual([create + update, destroy + update]);
  expect(harness.standing).toBe('converged');
});
