import { endOf } from '#libs/domain';
import { overTheWire, PROFILE, World } from '#libs/domain/world.testing';
import { Agent, type AgentAction, ordersSchema, type Run } from '../..';
import { MonitorHarness } from '../monitor.testing';

const REQUEST = {
  priority: 5,
  autostart: false,
  role: 'db',
  apart: 'pair',
  host: 'h1',
  hints: { tier: 1 },
  sshKeys: ['ssh-ed25519 AAAA'],
  forwards: [{ guestPort: 80 }],
  userData: '#!/bin/sh',
};

const newAgent = (boot: string, runs: readonly Run[]) => {
  const found = runs.map((run) => ({ ...run, status: { state: 'running', forwards: [] } as const }));
  return new Agent(
    { ...overTheWire<object>(PROFILE), version: PROFILE.version, cores: 4, memoryMiB: 4096, drivers: ['sim'], boot },
    null,
    found,
  );
};

function converse(watch: MonitorHarness, agent: Agent): AgentAction[] {
  return Array.from({ length: 4 }).flatMap(() => {
    watch.monitor.hear('h1', agent.heartbeat(watch.now), watch.now);
    watch.work();
    const actions = agent.obey(ordersSchema.parse(watch.orders.get('h1')), watch.now);
    for (const action of actions)
      if (action.do === 'start') agent.observe(action.run.run, { state: 'running', forwards: [] });
    return actions;
  });
}

/** The instance, and its run as its host has stored it, after a change that came while it ran. */
function runAndChange() {
  const world = new World('h1');
  const [watch, agent] = [new MonitorHarness(world), newAgent('a', [])];
  world.create('web', REQUEST);
  world.place('web');
  const [started] = converse(watch, agent).flatMap((action) => (action.do === 'start' ? action.run : []));
  expect(world.act('Change', 'web', { changes: { protected: true, labels: { env: 'prod' } } })).toEqual([
    'instance.changed',
  ]);
  const kept = converse(watch, agent).flatMap((action) => (action.do === 'keep' ? action.preferences : []));
  expect(kept).toHaveLength(1);
  expect(watch.orders.get('h1')!.runs[0]).not.toHaveProperty('preferences');
  return { original: world.instance('web'), stored: { ...started!, preferences: kept[0] } };
}

test('a guest that a restored log adopts has its whole request, as it was last changed', () => {
  const { original, stored } = runAndChange();
  const world = new World('h1');
  world.must({ type: 'BeginGeneration', seen: endOf(world.cluster), branched: true });
  converse(new MonitorHarness(world), newAgent('b', [stored]));
  expect(original.spec).toMatchObject({ protected: true, labels: { env: 'prod' } });
  expect(world.instance('web').spec).toEqual(original.spec);
  expect(world.instance('web').secrets).toEqual({ userData: REQUEST.userData });
});

test('a guest that has lost its CD drive since the log was saved is adopted without it', () => {
  const world = new World('h1');
  world.create('web', { cdroms: [null] });
  const stored = { ...runAndChange().stored, instance: world.instance('web').id, run: 'later' };
  world.must({ type: 'BeginGeneration', seen: endOf(world.cluster), branched: true });
  converse(new MonitorHarness(world), newAgent('b', [stored]));
  expect(world.instance('web')).toMatchObject({ run: { id: 'later' }, spec: { cdroms: [] }, applied: null });
});

test("outside a roll call it keeps its protection and labels, but a host's word gives it no priority or service", () => {
  const world = new World('h1');
  const { stored } = runAndChange();
  const preferences = { ...stored.preferences, labels: { env: 'prod', 'drover.service': 'blog' } };
  converse(new MonitorHarness(world), newAgent('b', [{ ...stored, preferences }]));
  expect(world.instance('web').spec).toMatchObject({ protected: true, priority: 0 });
  expect(world.instance('web').spec.labels).toEqual({ env: 'prod' });
});

test('a host whose guests have much user data still describes them in one message, with their protection', () => {
  const { stored } = runAndChange();
  const spec = { ...stored.spec, userData: 'x'.repeat(60_000) };
  const heartbeat = newAgent(
    'b',
    Array.from({ length: 100 }, (_, index) => ({ ...stored, run: `r${index}`, spec })),
  ).heartbeat(0);
  expect(JSON.stringify(heartbeat).length).toBeLessThan(1 << 20);
  expect(heartbeat.runs.filter(({ guest }) => guest?.preferences?.protected)).toHaveLength(100);
});
