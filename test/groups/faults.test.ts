// Rolling updates while the services that drive them are killed. The host is a small agent, whose members pass their
// checks when a test says so.
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../support/eventually';
import type { Program } from '../support/program';
import { leaderOf } from '../support/roles';
import { Services } from '../support/services';
import { SmallAgent } from '../support/small-agent';

const services = new Services();
let manager: Program;
let orchestrator: Program;
let agent: SmallAgent;

const commit = (name: string, size: number, template: object, update: object = {}) =>
  services.api.ok('PUT', `/v1/groups/${name}`, {
    size,
    template: { driver: 'sim', memoryMiB: 128, ...template },
    health: { tcp: 80 },
    update,
  });

const shows = (name: string, fields: object) => services.api.shows(`/v1/groups/${name}`, fields);
const namesOf = ({ instances }: any): string[] => instances.map(({ name }: any) => name).sort();

const logged = (after: number, type: string, name: string): Promise<any> =>
  eventually(async () => {
    const events = await services.api.events(after);
    const event = events.find((each) => each.type === `drover.group.${type}` && each.data.name === name);
    expect(event).toBeDefined();
    return event;
  });

/** The fewest members that were running at any point of the log after `position`, at which the group was `before`. */
async function fewestRunning(before: any, position: number): Promise<number> {
  const running = new Set(namesOf(before));
  let fewest = running.size;
  for (const { type, data } of await services.api.events(position)) {
    if (!type.startsWith('drover.instance.') || !data.name.startsWith(`${before.name}-`)) continue;
    if (data.state === 'running') running.add(data.name);
    else running.delete(data.name);
    fewest = Math.min(fewest, running.size);
  }
  return fewest;
}

beforeAll(async () => {
  await services.start('scheduler', 'host-monitor');
  [manager, orchestrator] = [services.serve('cluster-manager'), services.serve('orchestrator')];
  await Promise.all([leaderOf(manager), orchestrator.prints(/"ready"/)]);
  await eventually(() => services.api.patch('/v1/settings', { hostTimeoutMs: 120_000 }));
  agent = await SmallAgent.join(services, 'h1', { cores: 64 });
});

afterAll(() => services.remove());

test('an update outlives the orchestrator and the manager, and makes no member twice', async () => {
  const numberOf = ({ name }: any) => Number(name.split('-')[1]);
  const passUpTo = (last: number) => (agent.faultOf = (spec) => (numberOf(spec) <= last ? null : 'not yet'));
  passUpTo(8);
  await commit('web', 6, {});
  const before = await shows('web', { converged: true });
  const position = await services.api.position();
  await commit('web', 6, { memoryMiB: 256 }, { maxUnavailable: 2 });

  // Each kill falls just as members have been dismissed or made, with the rest of the update still to do.
  const hasStarted = (count: number) => eventually(() => expect(agent.started.length).toBeGreaterThanOrEqual(count));
  await hasStarted(7);
  await orchestrator.stop('SIGKILL');
  orchestrator = services.serve('orchestrator');
  await hasStarted(10);
  passUpTo(10);
  await agent.hearsOrders(2);
  await Promise.all([manager.stop('SIGKILL'), orchestrator.stop('SIGKILL')]);
  passUpTo(Infinity);
  [manager, orchestrator] = [services.serve('cluster-manager'), services.serve('orchestrator')];

  const after = await shows('web', { converged: true, revision: 2, update: { state: 'done' } });
  const made = [7, 8, 9, 10, 11, 12].map((number) => `web-${number}`).sort();
  const created = (await services.api.events(position)).filter(({ type }) => type === 'drover.instance.created');
  expect(namesOf(after)).toEqual(made);
  expect(created.map(({ data }) => data.name).sort()).toEqual(made);
  expect(namesOf({ instances: agent.started })).toEqual([...namesOf(before), ...made].sort());
  expect(await fewestRunning(before, position)).toBe(4);
});

describe('an update that would never end', () => {
  const TIMEOUT_MS = 8000;

  test('fails at its original deadline though the orchestrator restarts, and rolls back', async () => {
    agent.faultOf = ({ userData }) => (userData?.includes('broken') ? 'port 80 refused the connection' : null);
    await commit('app', 3, {});
    const before = await shows('app', { converged: true });
    const position = await services.api.position();
    await commit('app', 3, { userData: 'broken' }, { timeoutSeconds: TIMEOUT_MS / 1000 });
    const dueAt = Date.parse((await logged(position, 'committed', 'app')).time) + TIMEOUT_MS;

    await shows('app', { reason: expect.stringContaining('refused') });
    await orchestrator.stop('SIGKILL');
    // Only the next orchestrator can give this group a member, so the log shows when that one set to work.
    await commit('marker', 1, {});
    await sleep(Math.max(0, dueAt - TIMEOUT_MS / 2 - Date.now()));
    orchestrator = services.serve('orchestrator');
    const backAt = Date.parse((await logged(position, 'grew', 'marker')).time);

    const failed = await logged(position, 'update-failed', 'app');
    expect(failed.data.reason).toMatch(
      /^no progress in 8 ?s; app-4 is not healthy yet: port 80 refused the connection$/,
    );
    // A deadline that began anew would be at least half the timeout later than both.
    expect(Date.parse(failed.time)).toBeGreaterThan(dueAt - 100);
    expect(Date.parse(failed.time)).toBeLessThan(Math.max(dueAt, backAt) + 0.4 * TIMEOUT_MS);
    await shows('app', { converged: true, revision: 3, update: { state: 'rolled-back' } });
    expect(await fewestRunning(before, position)).toBe(2);
  });

  test('fails if its template fits on no host, and stays as it is with `pause`', async () => {
    const before = await shows('app', { converged: true });
    const position = await services.api.position();
    await commit('app', 3, { memoryMiB: 65_536 }, { timeoutSeconds: 4, onFailure: 'pause' });
    await shows('app', { members: { total: 3, healthy: 2, leaving: 0 } });
    await orchestrator.stop('SIGKILL');
    orchestrator = services.serve('orchestrator');
    const { update } = await shows('app', { revision: 4, needsOperator: true, update: { state: 'failed' } });
    expect(update.reason).toMatch(/^no progress in 4 ?s; app-6 is pending: .*memory/);
    expect(await fewestRunning(before, position)).toBe(2);
  });

  test('does not keep a later scale or commit from taking effect', async () => {
    await services.api.post('/v1/groups/app/scale', { size: 4 });
    await shows('app', { size: 4, members: { total: 4 } });
    await commit('app', 4, { memoryMiB: 192 });
    const { instances } = await shows('app', { converged: true, revision: 5 });
    expect(instances).toMatchObject(Array(4).fill({ state: 'running', memoryMiB: 192 }));
  });
});
