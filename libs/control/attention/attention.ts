// What needs attention. Each kind of subject has a list of rules, in a file of its own.
import { BACKUP_RULES, PLAN_RULES, STORE_RULES } from './backups';
import { CLUSTER_RULES } from './cluster';
import { GROUP_RULES } from './groups';
import { HOST_RULES } from './hosts';
import { INSTANCE_RULES, instancesToCheck } from './instances';
import { POOL_RULES } from './pools';
import type { Concern, Rule, RuleContext } from './rule';
import { SERVICE_RULES, UNIT_RULES } from './services';

const MAX_CONCERNS = 100;

export type Attention = Readonly<{ attention: readonly Concern[]; moreAttention: boolean }>;

type Owned = Readonly<{ project: string | null }>;

export function attentionOf(context: RuleContext): Attention {
  const { cluster, audience } = context;
  const shown = <T extends Owned>(subjects: Iterable<T>): Iterable<T> =>
    audience.isAdmin ? subjects : [...subjects].filter(({ project }) => project === audience.project);
  const found = [
    check(context, 'cluster', CLUSTER_RULES, [cluster.root], () => ({ name: null })),
    check(context, 'host', HOST_RULES, audience.isAdmin ? cluster.hosts.values() : [], ({ name }) => ({ name })),
    check(context, 'pool', POOL_RULES, audience.isAdmin ? cluster.pools.values() : [], ({ name }) => ({ name })),
    check(context, 'store', STORE_RULES, audience.isAdmin ? cluster.stores.values() : [], ({ name }) => ({ name })),
    check(context, 'backup-plan', PLAN_RULES, shown(cluster.backupPlans.values()), labelOf),
    check(context, 'backup', BACKUP_RULES, shown(cluster.backups.troubled), ({ subject: { name }, project }) =>
      labelOf({ name, project: project ?? undefined }),
    ),
    check(context, 'group', GROUP_RULES, shown(cluster.groups.values()), labelOf),
    check(context, 'service', SERVICE_RULES, shown(cluster.services.values()), labelOf),
    check(context, 'unit', UNIT_RULES, shown(cluster.units.values()), labelOf),
    check(context, 'instance', INSTANCE_RULES, shown(instancesToCheck(cluster)), ({ spec: { name }, project }) =>
      labelOf({ name, project }),
    ),
  ];
  return { attention: fairShares(found), moreAttention: found.flat().length > MAX_CONCERNS };
}

type Label = Pick<Concern, 'name' | 'project'>;

const labelOf = ({ name, project }: Label): Label => ({ name, project });

/** It stops once it has more than can be shown. */
function check<Subject>(
  context: RuleContext,
  kind: Concern['kind'],
  rules: readonly Rule<Subject>[],
  subjects: Iterable<Subject>,
  label: (subject: Subject) => Label,
): Concern[] {
  const concerns: Concern[] = [];
  for (const subject of subjects) {
    for (const rule of rules) {
      const detail = rule(subject, context);
      if (detail !== null) concerns.push({ kind, ...label(subject), detail });
    }
    if (concerns.length > MAX_CONCERNS) break;
  }
  return concerns;
}

/** The longest lists are cut, so that hundreds of one kind hide nothing of another. */
function fairShares(lists: readonly (readonly Concern[])[]): Concern[] {
  const total = (share: number): number => lists.reduce((sum, { length }) => sum + Math.min(length, share), 0);
  let share = MAX_CONCERNS;
  while (total(share) > MAX_CONCERNS) share -= 1;
  return lists.flatMap((list) => list.slice(0, share));
}
