// What becomes of the members that an earlier release made.
import assert from 'node:assert';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import {
  Cluster,
  currentOf,
  decide,
  type GroupSpec,
  isRefused,
  nextStepOf,
  prepareCommit,
  dryRunContext,
  record,
  rosterOf,
  upcast,
} from '#libs/domain';
import { VERSION } from '#libs/runtime';
import { FIXTURES, readPacked } from '../support/fixtures';

test('members made by 0.1.0 stay through an upgrade, a commit and a new label', () => {
  const cluster = new Cluster();
  const lines = readPacked(join(FIXTURES, '0.1.0', 'logs', 'groups.jsonl.gz'));
  for (const line of lines.trim().split('\n')) cluster.apply(upcast(JSON.parse(line)));
  const group = [...cluster.groups.values()].find(({ name }) => name === 'web')!;
  const context = dryRunContext('admin', cluster.head.at);
  const opening = decide(cluster, { type: 'OpenLog', release: VERSION }, { ...context, newId: randomUUID });
  assert(opening.ok);
  const stamp = { command: 'OpenLog', actor: 'cluster-manager', now: context.now } as const;
  record(cluster, opening.facts, stamp);
  const { blueprint } = currentOf(group);
  const commit = (spec: GroupSpec) => {
    const outcome = prepareCommit(cluster, { project: group.project, group: group.id, spec }, context);
    return isRefused(outcome) ? outcome.refusal : outcome;
  };

  expect(nextStepOf(cluster, group, rosterOf(cluster, group), { group: group.id }, context)).toEqual([]);
  expect(commit({ ...blueprint, size: 1 })).toMatchObject({ facts: [], plan: { explanation: 'Noop' } });
  const template = { ...blueprint.template, labels: { team: 'shop' } };
  expect(commit({ ...blueprint, template, size: 1 })).toMatchObject({ plan: { change: 1, replace: 0, members: [] } });
});
