import { chooseRestores, type Estate } from './restore-choice';

const backupOf = (kind: 'instance' | 'volume', name: string, subjectId: string, day: number, project = 'default') => ({
  ...{ kind, subjectId, project, at: `2026-01-0${day}T00:00:00Z`, disks: [{ name: 'root', sizeMiB: 1 }] },
  ...{ instance: kind === 'instance' ? name : null, volume: kind === 'volume' ? name : null },
});

const project = 'default';

const chosen = (backups: ReturnType<typeof backupOf>[], estate: Partial<Estate> = {}): string[] =>
  chooseRestores(backups, { instances: [], volumes: [], ...estate }).map(
    ({ project: own, name, backup, way, why }) => `${own}/${name} ${backup.subjectId}@${backup.at[9]} ${why ?? way}`,
  );

test('each name in each project gets the newest backup, under the last name that its instance had', () => {
  const backups = [
    ...[backupOf('instance', 'www', 'a', 3), backupOf('instance', 'old-name', 'a', 1)],
    ...[backupOf('instance', 'www', 'b', 2), backupOf('instance', 'www', 'c', 1, 'shop')],
  ];
  expect(chosen(backups)).toEqual(['default/www a@3 new', 'shop/www c@1 new']);
});

test("an instance that exists gets its own backup and not a namesake's, unless it has a run", () => {
  const backups = [
    backupOf('instance', 'x', 'a', 1),
    backupOf('instance', 'web', 'b', 2),
    backupOf('instance', 'db', 'c', 2),
  ];
  const instances = [
    { id: 'a', name: 'web', project, state: 'broken' },
    { id: 'restored', name: 'DB', project, state: 'running' },
  ] as const;
  expect(chosen(backups, { instances })).toEqual(['default/DB c@2 it is running', 'default/web a@1 in-place']);
});

test('a volume is restored only if it is loose', () => {
  const volumes = [
    { id: 'a', name: 'a', project, instance: null },
    { id: 'b', name: 'b', project, instance: 'web' },
    { id: 'other', name: 'c', project, instance: null },
  ];
  const backups = ['a', 'b', 'c', 'd', 'web.root'].map((name) => backupOf('volume', name, name, 1));
  expect(chosen([...backups, backupOf('instance', 'web', 'w', 1)], { volumes })).toEqual([
    'default/a a@1 in-place',
    'default/b b@1 it is attached to web',
    'default/c c@1 a volume of that name exists',
    'default/d d@1 new',
    'default/web w@1 new',
    'default/web.root web.root@1 it comes with web',
  ]);
});
