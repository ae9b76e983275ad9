import type { Command } from '#libs/domain';
import { ableWorld, type World } from '#libs/domain/world.testing';
import { GroupHarness, specOf } from '../orchestrator/groups/groups.testing';
import { attentionOf } from './attention';
import type { Audience } from './rule';

const ADMIN: Audience = { isAdmin: true };
const MEMBER: Audience = { isAdmin: false, project: 'default' };

const attentionIn = ({ cluster }: World, audience = ADMIN) =>
  attentionOf({ cluster, audience, signals: { monitorIsHeard: true, contested: [], fenceOf: () => null } });

const linesIn = (world: World, audience = ADMIN) =>
  attentionIn(world, audience).attention.map(({ kind, name, detail }) => `${kind} ${name}: ${detail}`);

test('a member is told of its guests on a silent host, an admin of the host and what to do, and anyone else of neither', () => {
  const world = ableWorld('h1');
  world.launch('web');
  expect([linesIn(world), linesIn(world, MEMBER)]).toEqual([[], []]);
  world.silence('h1');
  expect(linesIn(world, MEMBER)).toEqual([expect.stringMatching(/^instance web: orphaned: its host h1 is silent/)]);
  expect(linesIn(world)).toEqual([
    expect.stringMatching(/^host h1: silent; .*Start its agent.*`drover host fence h1`/),
  ]);
  expect(linesIn(world, { isAdmin: false, project: 'other' })).toEqual([]);
  world.report('web', 'running');
  expect([linesIn(world), linesIn(world, MEMBER)]).toEqual([[], []]);
});

test.each<[string, (world: World) => unknown]>([
  ['it failed on h1: out of memory', (world) => world.report('web', 'failed', { reason: 'out of memory' })],
  ['its host h1 was fenced', (world) => [world.silence('h1'), world.must({ type: 'FenceHost', host: 'h1' })]],
  [
    'the drain of h1 could not move it',
    (world) => {
      world.must({ type: 'DrainHost', host: 'h1', stop: true });
      world.must({ type: 'EvacuateInstance', instance: world.instance('web').id });
      world.report('web', 'exited');
    },
  ],
])('an instance that is stopped because %s needs attention, until its owner stops it too', (reason, befall) => {
  const world = ableWorld('h1');
  world.launch('web', { autostart: false });
  befall(world);
  expect(linesIn(world, MEMBER)).toEqual([expect.stringContaining(`instance web: stopped: ${reason}. Run`)]);
  world.act('Stop', 'web');
  expect([linesIn(world, MEMBER), world.act('Stop', 'web')]).toEqual([[], []]);
});

test('an instance that its owner or its guest stopped needs none', () => {
  const world = ableWorld('h1');
  for (const name of ['asked', 'slow', 'done']) world.launch(name);
  for (const name of ['asked', 'slow']) world.act('Stop', name);
  world.expire('slow');
  for (const name of ['asked', 'slow', 'done']) world.report(name, 'exited');
  expect([world.cluster.instances.count('stopped'), linesIn(world)]).toEqual([3, []]);
});

test('a guest whose agent has stopped answering needs attention, and one that never had an agent does not', () => {
  const world = ableWorld('h1');
  world.launch('hung');
  world.launch('plain');
  world.report('hung', 'running', { poll: { status: 'running', error: 'no answer', lastGoodAt: 1 } });
  world.report('plain', 'running', { poll: { status: '', error: 'no answer', lastGoodAt: null } });
  expect(linesIn(world)).toEqual([
    expect.stringMatching(/^instance hung: running, but its guest has stopped answering/),
  ]);
});

/** The orchestrator's steps are its own, as in a real log. */
class SignedGroupHarness extends GroupHarness {
  private actor?: string;

  override get context() {
    return { ...super.context, actor: this.actor ?? 'admin' };
  }

  override send(command: Command) {
    this.actor = command.type === 'StepGroup' ? 'orchestrator' : 'admin';
    return super.send(command);
  }
}

describe('a group that has converged on its earlier spec', () => {
  const versioned = (v: string, more = {}) => specOf(v, { template: { memoryMiB: 256 + Number(v) }, ...more });

  function afterFailedUpdate() {
    const harness = new SignedGroupHarness();
    harness.apply(versioned('1'));
    harness.apply(versioned('2', { acts: 'sick', update: { onFailure: 'rollback' } }));
    harness.pass(60);
    expect(harness.standing).toBe('converged');
    return harness;
  }

  test.each<[string, (harness: GroupHarness) => unknown]>([
    ['a better one is committed', (harness) => harness.apply(versioned('3'))],
    ['it is resumed', (harness) => harness.tell('ResumeGroup')],
  ])('needs attention after a failed update, until %s', (_, answer) => {
    const harness = afterFailedUpdate();
    expect(linesIn(harness, MEMBER)).toEqual([
      expect.stringMatching(/^group web: .*update to revision 2 failed: web-/),
    ]);
    answer(harness);
    expect(linesIn(harness)).toEqual([]);
  });

  test('needs none if an operator rolled it back', () => {
    const harness = new SignedGroupHarness();
    harness.apply(versioned('1'));
    harness.apply(versioned('2'));
    harness.tell('RollBackGroup');
    harness.settle();
    expect([harness.standing, linesIn(harness)]).toEqual(['converged', []]);
  });
});

test('hundreds of hosts in trouble hide no instance, and the answer says that there is more', () => {
  const world = ableWorld();
  for (let n = 0; n < 120; n++) world.must({ type: 'RegisterHost', name: `h${n}`, joinHash: `${n}` });
  world.create('web');
  const { attention, moreAttention } = attentionIn(world);
  expect([attention.length, attention.at(-1)?.name, moreAttention]).toEqual([100, 'web', true]);
});

test('a wait for the lock on a disk needs attention once it has outlasted any NFS lease', () => {
  const world = ableWorld('h1');
  world.create('web');
  world.place('web');
  world.report('web', 'starting', { awaitsLock: true });
  const after = (ms: number) => {
    const nowMs = world.instance('web').run!.lockedOutSince! + ms;
    const signals = { monitorIsHeard: true, contested: [], fenceOf: () => null, nowMs };
    return attentionOf({ cluster: world.cluster, audience: MEMBER, signals }).attention.map(({ detail }) => detail);
  };
  expect(after(180_000)).toEqual([]);
  expect(after(300_000)).toEqual([expect.stringContaining('its disk has been locked for over 4 minutes')]);
});
