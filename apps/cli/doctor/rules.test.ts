import type { MachineFacts } from '#apps/launcher';
import type { AdminStatusView, DurabilityView } from '#libs/contract';
import { type ClusterFacts, type HostFacts, judgeCluster } from './cluster-rules';
import type { Finding, Purpose } from './finding';
import { judgeExpiry, judgePlainLink, judgeSkew, judgeToken, judgeUnreachable } from './link-rules';
import { judgeMachine, programsFor } from './machine-rules';

const troubles = (findings: readonly Finding[]): string[] =>
  findings.flatMap(({ status, check, detail, mend }) => (mend ? `${status} ${check}: ${detail} -> ${mend}` : []));

const only = (pattern: RegExp): unknown[] => [expect.stringMatching(pattern)];

describe('a machine', () => {
  const programs = Object.fromEntries(programsFor('up').map((name) => [name, { version: '15.10' }]));
  const guests = {
    needsCompiler: true,
    jailFault: null,
    landlock: 4,
    kvmFault: null,
    watchdogFault: null,
    hasUefi: true,
  };
  const folder = { path: '/d', fault: null, freeMiB: 10_000 };
  const shared = { ...folder, storage: 'ours', fencing: null };
  const sound: MachineFacts = {
    node: '20.19.0',
    programs,
    guests,
    folder,
    shared,
    exposed: [],
    isClockSynchronized: true,
  };
  const judge = (facts: Partial<MachineFacts>, purpose: Purpose = 'up', storage: string | null = 'ours') =>
    troubles(judgeMachine({ ...sound, ...facts }, purpose, storage));

  test('that is sound has nothing to mend, and what cannot be known is no trouble', () => {
    expect(judge({})).toEqual([]);
    expect(judge({ isClockSynchronized: null, shared: { ...shared, storage: null } }, 'up', null)).toEqual([]);
  });

  test('needs only the programs of its purpose', () => {
    expect(judge({ programs: { ssh: { version: null } } }, 'client')).toEqual([]);
    expect(judge({ programs: { ...programs, postgres: undefined } }, 'agent')).toEqual([]);
  });

  test.each<[Partial<MachineFacts>, RegExp]>([
    [{ node: '20.9.0' }, /^failure node: 20.9.0 is not supported/],
    [{ node: '22.12.0' }, /^failure node: 22.12.0 is not supported/],
    [{ programs: { ...programs, postgres: undefined } }, /^failure postgres: .* package postgresql/],
    [{ programs: { ...programs, postgres: { version: '9.6' } } }, /^failure postgres: 9.6 is too old/],
    [{ programs: { ...programs, 'qemu-img': { fault: 'no libz' } } }, /^failure qemu-img: no libz .* qemu-utils/],
    [{ programs: { ...programs, nft: undefined } }, /^warning nft: .*bridge networks .* nftables/],
    [{ guests: { ...guests, kvmFault: 'EACCES: /dev/kvm' } }, /^warning kvm: .* the group kvm/],
    [{ guests: { ...guests, kvmFault: 'no vmx' } }, /^warning kvm: .*no vmx -> Turn on/],
    [{ guests: { ...guests, watchdogFault: 'no gcc' } }, /^warning watchdog: .*no gcc/],
    [{ guests: { ...guests, jailFault: 'no gcc' } }, /^failure jail: .*no gcc/],
    [{ guests: { ...guests, landlock: 0 } }, /^warning jail: .*no Landlock.* lsm=/],
    [{ guests: { ...guests, hasUefi: false } }, /^warning firmware: .* ovmf/],
    [{ folder: { ...folder, freeMiB: 1024 } }, /^warning folder: \/d has only 1 GiB/],
    [{ folder: { ...folder, freeMiB: 100 } }, /^failure folder: \/d has only 100 MiB/],
    [{ folder: { ...folder, fault: 'read-only', freeMiB: 0 } }, /^failure folder: \/d: read-only/],
    [{ shared: { ...shared, fault: 'it hangs' } }, /^failure shared folder: \/d: it hangs/],
    [{ shared: { ...shared, storage: null } }, /^failure shared folder: .* holds ours/],
    [{ shared: { ...shared, storage: null, fencing: 'closed' } }, /^failure shared folder: this user .* 2770/],
    [{ shared: { ...shared, fencing: 'open' } }, /^failure shared folder: any user .* 2770/],
    [{ exposed: ['/d/admin.json'] }, /^failure secrets: .*\/d\/admin.json .*chmod go=/],
    [{ isClockSynchronized: false }, /^warning time sync/],
  ])('with fault %# is told how to mend it', (facts, pattern) => expect(judge(facts)).toEqual(only(pattern)));
});

describe('a cluster', () => {
  const postgres: DurabilityView = {
    fsync: true,
    fullPageWrites: true,
    synchronousCommit: 'on',
    awaitsStandby: false,
    standbys: 0,
  };
  const diagnosis = {
    version: '1.2.0',
    recovering: false,
    storage: 's',
    monitorHeard: true,
    storageFault: null,
    revocationFault: null,
    unreachableHosts: [],
    reachFault: null,
    postgres,
  };
  const host: HostFacts = { name: 'h1', state: 'up', version: '1.2.0', fencingFault: null, diskFreeMiB: null };
  const forecast = { survives: true, moves: [], broken: [], unprotected: [], needsOperator: null };
  const stranded = [{ instance: 'db', project: 'shop', from: 'h1', reason: 'why' }];
  const at = (end: number, position: number): AdminStatusView => ({
    position: end,
    followers: [{ name: 'usage', position }],
    verifying: null,
  });
  // A busy log is always a little ahead of its followers.
  const sound: ClusterFacts = {
    diagnosis,
    hosts: [host],
    forecast,
    followers: { before: at(10, 5), after: at(20, 10) },
  };
  const judge = (facts: Partial<ClusterFacts>) => troubles(judgeCluster({ ...sound, ...facts }));
  const settings = (changes: Partial<DurabilityView>) => ({
    diagnosis: { ...diagnosis, postgres: { ...postgres, ...changes } },
  });
  const hosts = (changes: Partial<HostFacts>, length = 1) => ({
    hosts: Array.from({ length }, () => ({ ...host, ...changes })),
  });

  test('that is sound has nothing to mend, with a synchronous standby or with none', () => {
    expect(judge({})).toEqual([]);
    expect(judge(settings({ awaitsStandby: true, standbys: 1 }))).toEqual([]);
    // The manager's own session waits for the standby all the same.
    expect(judge(settings({ awaitsStandby: true, standbys: 1, synchronousCommit: 'local' }))).toEqual([]);
  });

  test.each<[Partial<ClusterFacts>, RegExp]>([
    [settings({ fsync: false }), /^failure .*Set fsync = on/],
    [settings({ synchronousCommit: 'off' }), /^warning .*Set synchronous_commit = on/],
    [settings({ fullPageWrites: false }), /^warning .*Set full_page_writes = on/],
    [settings({ standbys: 1 }), /^warning .*wait for no standby/],
    [settings({ awaitsStandby: true }), /^failure .*none is connected/],
    [{ diagnosis: { ...diagnosis, postgres: null } }, /^failure .*Postgres does not answer/],
    [{ diagnosis: { ...diagnosis, recovering: true } }, /^failure recovery: .*admin waive/],
    [{ diagnosis: { ...diagnosis, monitorHeard: false } }, /^failure monitor/],
    [{ diagnosis: { ...diagnosis, storageFault: 'it hangs' } }, /^warning monitor: .*it hangs/],
    [{ diagnosis: { ...diagnosis, revocationFault: 'TIMEOUT' } }, /^failure revocation: .*TIMEOUT/],
    [{ followers: { before: at(10, 5), after: at(12, 5) } }, /^warning followers: usage is 7 .* not moved .*sink/],
    [{ followers: { before: at(10, 5), after: at(12, 6) } }, /^warning followers: usage is 6 .* moving/],
    [
      { diagnosis: { ...diagnosis, unreachableHosts: ['h1'], reachFault: 'why' } },
      /^failure reach: h1: .*why.*firewall/,
    ],
    [{ hosts: [] }, /^warning hosts: there are none/],
    [hosts({ state: 'down', fencingFault: 'old news' }, 7), /^failure hosts: (h1, ){4}h1 and 2 more: silent/],
    [hosts({ state: 'version-mismatch', version: '0.1.0' }), /^failure hosts: .*Install drover 1.2.0/],
    [hosts({ version: '1.1.0' }), /^warning hosts: .*Install drover 1.2.0/],
    [hosts({ state: 'fenced' }), /^warning hosts: h1: fenced/],
    [hosts({ state: 'new', version: null }), /^warning hosts: h1: no agent/],
    [hosts({ fencingFault: 'no slot' }), /^warning hosts: .*on h1, no slot/],
    [hosts({ diskFreeMiB: 0 }), /^warning hosts: h1: under 1 GiB/],
    [{ forecast: { ...forecast, broken: stranded } }, /^warning failover: shop\/db: no other host/],
    [{ forecast: { ...forecast, unprotected: stranded } }, /^warning failover: shop\/db: ha is set/],
    [{ forecast: { ...forecast, needsOperator: 'it is off' } }, /^warning failover: .*it is off/],
  ])('with fault %# is told how to mend it', (facts, pattern) => expect(judge(facts)).toEqual(only(pattern)));
});

describe('the way to a gateway', () => {
  const DAY = 86_400_000;

  test('a slow answer is no skew, and a skew says which way it goes', () => {
    expect(troubles([judgeSkew(100_000, 90_000, 110_000), judgeSkew(100_000, 105_900, 106_000)])).toEqual([]);
    expect(troubles([judgeSkew(100_000, 161_000, 161_100)])).toEqual(only(/60 s ahead of the gateway/));
    expect(troubles([judgeSkew(100_000, 39_900, 40_000)])).toEqual(only(/60 s behind the gateway/));
  });

  test('the certificate that expires soonest counts', () => {
    const judge = (days: number) =>
      troubles(
        judgeExpiry(
          [
            { of: 'certificate', at: 99 * DAY },
            { of: 'authority', at: days * DAY },
          ],
          0,
        ),
      );
    expect(judge(30)).toEqual([]);
    expect(judge(29)).toEqual(only(/^warning tls: the authority expires on 1970-01-30/));
    expect(judge(-1)).toEqual(only(/^failure tls: the authority expired/));
  });

  test('plain HTTP is fine on loopback alone', () => {
    const urls = ['http://127.0.0.1:1', 'http://[::1]:1', 'http://192.0.2.1:1'];
    expect(urls.map((url) => judgePlainLink(url).status)).toEqual(['ok', 'ok', 'warning']);
  });

  test('a token is warned of in its last week', () => {
    const expiries = [null, '1970-01-09T00:00:00Z', '1970-01-07T00:00:00Z'];
    expect(expiries.map((at) => judgeToken('ann', at, 0).status)).toEqual(['ok', 'ok', 'warning']);
  });

  test('a bad certificate is not mended by starting a gateway', () => {
    expect(judgeUnreachable('u', 'its certificate has expired', 'X', 'bad-certificate').mend).toMatch(/renew/);
    expect(judgeUnreachable('u', 'the connection was refused', 'X').mend).toMatch(/^Start .* in X/);
  });
});
