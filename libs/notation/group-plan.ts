import type { PlanView } from '#libs/contract';

function listed(members: PlanView['members'], count: number): string[] {
  const named = members.map(({ name, disks }) =>
    disks.length === 0 ? name : `${name}, with its ${disks.length === 1 ? 'disk' : 'disks'} ${disks.join(', ')}`,
  );
  return count > named.length ? [...named, `${count - named.length} more`] : named;
}

/** What a plan holds beyond its sentence, under headings. It leaves out those that have nothing. */
export function partsOfPlan({ fields, members, destroy, replace }: PlanView): [heading: string, items: string[]][] {
  const changes = fields.filter(({ field }) => field !== 'size');
  const fieldsThat = (needNew: boolean): string[] =>
    changes.flatMap(({ field, replaces }) => (replaces === needNew ? field : []));
  const membersTo = (doom: 'destroy' | 'replace'): PlanView['members'] => members.filter(({ fate }) => fate === doom);
  const parts: [string, string[]][] = [
    ['Changes in place', fieldsThat(false)],
    ['Needs new members', fieldsThat(true)],
    ['Destroys', listed(membersTo('destroy'), destroy)],
    ['Replaces', listed(membersTo('replace'), replace)],
  ];
  return parts.filter(([, items]) => items.length > 0);
}
