// What becomes of the members that an earlier release made.
import { join } from 'node:path';
import {
  Cluster,
  currentOf,
  type GroupSpec,
  isRefused,
  nextStepOf,
  prepareCommit,
  dryRunContext,
  rosterOf,
  upcast,
} from '#libs/domain';
import { FIXTURES, readPacked } from '../support/fixtures';

test('members made by 0.1.0 stay through an upgrade, a commit and a new label', () => {
  const cluster = new Cluster();
  const lines = readPacked(join(FIXTURES, '0.1.0', 'logs', 'groups.jsonl.gz'));
  for (const line of lines.trim().split('\n')) cluster.apply(upcast(JSON.parse(line)));
  const group = [...cluster.groups.values()].find(({ name }) => name === 'web')!;
  const context = dryRunContext('admin', cluster.head.at);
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
