import { ableWorld } from '#libs/domain/world.testing';
import { type FenceOutcome, TICK_MS } from '../..';
import { MonitorHarness } from '../monitor.testing';

/** h1 has an ha guest, and is never heard. */
function silentHost(settings: object = {}) {
  const world = ableWorld('h1');
  world.must({ type: 'ClaimStorage', id: 'nfs' });
  world.must({ type: 'Configure', settings });
  world.launch('web', { ha: true });
  const features = ['shared-storage', 'fencing'];
  world.addHost('h2', { features });
  const watch = new MonitorHarness(world, true);
  const pass = (ms: number) => {
    for (let passed = 0; passed < ms; passed += TICK_MS) {
      watch.beat('h2', { features });
      watch.pass(TICK_MS);
    }
  };
  const end = (expected: string, outcome: FenceOutcome = {}) => {
    const step = watch.fenceSteps.shift();
    expect(step?.do).toBe(expected);
    watch.monitor.fenceStepEnded(step!, outcome, watch.now);
    pass(TICK_MS);
  };
  return { world, watch, pass, end, waitsFor: () => watch.monitor.liveness.fences['h1'] };
}

test('however short the timeout, a pulse is not read until it can show that the agent has stopped', () => {
  const { world, watch, pass } = silentHost({ heartbeatMs: 2000, hostTimeoutMs: 2200 });
  pass(5000);
  expect([world.host('h1').liveness, watch.fenceSteps]).toEqual(['down', []]);
  pass(1200);
  expect(watch.fenceSteps.map((step) => step.do)).toEqual(['read-pulse']);
});

test('a fence whose step hangs says so', () => {
  const { pass, waitsFor } = silentHost();
  pass(13_000);
  expect(waitsFor()).toMatch(/no answer from the shared folder/);
});

test('a fence tells of a failed power-off, and of a switch that was turned off after its mark', () => {
  const { world, pass, end, waitsFor } = silentHost();
  pass(7000);
  end('read-pulse');
  end('mark');
  end('power-off', { fault: 'exit 3' });
  expect(waitsFor()).toMatch(/lease lapses .* the power-off command failed/);
  world.must({ type: 'Configure', settings: { failover: false } });
  pass(16_000);
  expect(waitsFor()).toMatch(/once the failover setting is on again/);
  world.must({ type: 'Configure', settings: { failover: true } });
  pass(TICK_MS);
  expect(world.instance('web').run?.host).toBe('h2');
});

const pulse = (agentAlive: boolean): FenceOutcome => ({ pulse: { counter: 1, agentAlive, surrendered: 0 } });

test('a pulse has stalled only if a read that began late enough still finds it the same', () => {
  const { pass, end } = silentHost();
  pass(7000);
  end('read-pulse', pulse(false));
  pass(5000);
  end('read-pulse', pulse(false));
  end('read-pulse', pulse(false));
  end('mark');
});

test('a host that was heard since its pulse was read has it read again before any mark', () => {
  const { watch, pass, end } = silentHost();
  pass(7000);
  watch.stalls = ({ host }) => host === 'h1';
  watch.beat('h1');
  end('read-pulse', pulse(true));
  pass(7000);
  expect(watch.fenceSteps.map((step) => step.do)).toEqual(['read-pulse']);
});

test('an agent that a late heartbeat displaced is probed, though its host is down by then', () => {
  const { world, watch, pass } = silentHost();
  watch.beat('h1', { boot: 'live' });
  watch.beat('h1', { boot: 'dead' });
  pass(8000);
  expect([world.host('h1').liveness, watch.probes]).toEqual(['down', ['h1']]);
  watch.beat('h1', { boot: 'live' });
  expect(watch.probes).toEqual(['h1', 'h1']);
});
