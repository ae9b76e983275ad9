import { judgeMount } from './mount';

const ROOT = '20 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw';
const SOUND = 'vers=4.2,rsize=1048576,hard,proto=tcp,timeo=600,sec=sys,local_lock=none,addr=192.0.2.1';

const nfs = (ids: string, point: string, options = SOUND, root = '/') =>
  `${ids} 0:50 ${root} ${point} rw,relatime shared:7 master:2 - ${options.includes('vers=4') ? 'nfs4' : 'nfs'} nas:/a\\040b rw,${options}`;
const other = (ids: string, point: string, type: string) => `${ids} 0:51 / ${point} rw - ${type} none rw`;

const judge = (path: string, lines: string[], recoverLostLocks = 'N\n') =>
  judgeMount(path, { mountinfo: `${[ROOT, ...lines].join('\n')}\n`, recoverLostLocks });

test.each<[string, RegExp[]]>([
  [SOUND, []],
  ['vers=4.0,hard,softreval,local_lock=none', []],
  ['vers=3,hard,mountvers=3,local_lock=none', [/NFS 3.*vers=4.2/]],
  ['vers=3,hard,nolock,local_lock=all', [/NFS 3/, /with nolock.*without nolock/]],
  ['vers=4.1,hard,local_lock=posix', [/with local_lock=posix.*without local_lock=posix/]],
  ['vers=4.1,hard,local_lock=flock', [/local_lock=flock/]],
  ['vers=4.2,soft,local_lock=none', [/with soft,.*hard instead/]],
  ['vers=4.2,hard,nocto,local_lock=none', [/with nocto,.*without nocto/]],
  ['vers=4.2,softerr,softreval,local_lock=none', [/with softerr,/]],
])('NFS with %s has the hazards %p', (options, expected) => {
  const { hazards } = judge('/mnt/d', [nfs('30 20', '/mnt/d', options)]);
  expect(hazards.map(({ cause, mend }) => `${cause}. ${mend}`)).toEqual(
    expected.map((each) => expect.stringMatching(each)),
  );
});

test('recover_lost_locks is a hazard on NFS alone, and its words fit in a heartbeat', () => {
  const [hazard] = judge('/mnt/d', [nfs('30 20', '/mnt/d')], 'Y\n').hazards;
  expect(hazard?.cause).toContain('recover_lost_locks');
  expect(`its shared folder ${hazard?.cause}. ${hazard?.mend}`.length).toBeLessThan(300);
  expect(judge('/srv', [nfs('30 20', '/mnt/d')], 'Y\n')).toEqual({ nfsVersion: null, hazards: [] });
});

test.each<[string, string, string[], string | null]>([
  ['a folder inside the mount', '/mnt/d/vms', [nfs('30 20', '/mnt/d')], '4.2'],
  ['a folder whose name only begins alike', '/mnt/data', [nfs('30 20', '/mnt/d')], null],
  ['an escaped path', '/mnt/a b\\040', [nfs('30 20', '/mnt/a\\040b\\134040')], '4.2'],
  ['a bind mount', '/srv/d', [nfs('30 20', '/mnt/d'), nfs('31 20', '/srv/d', SOUND, '/vms')], '4.2'],
  ['the top of a stack, in any order', '/mnt/d', [nfs('29 30', '/mnt/d', 'vers=3'), nfs('30 20', '/mnt/d')], '3'],
  ['a mount that one above has covered', '/mnt/d', [nfs('30 20', '/mnt/d'), other('31 20', '/mnt', 'tmpfs')], null],
  ['an automount', '/mnt/d', [other('30 20', '/mnt/d', 'autofs'), nfs('31 30', '/mnt/d')], '4.2'],
  ['a root that was mounted over', '/srv', [nfs('30 20', '/')], '4.2'],
])('the mount that counts is found for %s', (_, path, lines, nfsVersion) => {
  expect(judge(path, lines).nfsVersion).toBe(nfsVersion);
});

test('an automount point with nothing on it is a hazard', () => {
  expect(judge('/mnt/d', [other('30 20', '/mnt/d', 'autofs')]).hazards).toHaveLength(1);
});
