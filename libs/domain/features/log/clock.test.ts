import { BELIEVED_DOWNTIME_MS, type ClockMark, type MachineTime, markAt, readClock, resumeClock } from '../..';
import { World } from '../../world.testing';

const HOUR = 3600 * 1000;
const YEAR = 365 * 24 * HOUR;

let world: World;
let start: number;

/** `elapsedMs` after the log was opened, with a wall clock that is off by `errorMs`. */
const machine = (elapsedMs: number, errorMs = 0, boot = 'a'): MachineTime => ({
  boot,
  uptimeMs: 5000 + elapsedMs,
  wallMs: start + elapsedMs + errorMs,
});

const opening = () => markAt(machine(0), start);

/** Reads one clock at each moment in turn, and gives how far it has come. */
const readings = (mark: ClockMark, ...moments: MachineTime[]): number[] =>
  moments.map((moment) => {
    const reading = readClock(mark, moment);
    mark = reading.mark;
    return reading.now - start;
  });

const afterRestart = (...moments: MachineTime[]) => readings(resumeClock(world.cluster, moments[0]), ...moments);

beforeEach(() => {
  world = new World();
  start = world.now += 2 * YEAR;
  world.must({ type: 'OpenLog', release: '0.3.0', clock: opening() });
});

test.each([YEAR, HOUR, 10_000, -10_000, -YEAR])('a jump of %i ms and back does not reach the log', (jump) => {
  expect(readings(opening(), machine(1000), machine(2000, jump), machine(3000, jump), machine(4000))).toEqual([
    1000, 2000, 3000, 4000,
  ]);
});

test('a clock that runs fast gains only the tolerance, however often it is read', () => {
  const moments = Array.from({ length: 1000 }, (_, second) => machine(second * 1000, second * 500));
  expect(readings(opening(), ...moments).at(-1)).toBe(999_000);
});

test("NTP's corrections are followed for a year, and a jump after that is not", () => {
  const moments = Array.from({ length: 365 * 24 }, (_, hour) => machine(hour * HOUR, hour * 1800));
  const drifted = (365 * 24 - 1) * 1800;
  expect(readings(opening(), ...moments, machine(YEAR, drifted + 60_000)).at(-1)).toBe(YEAR + drifted);
});

test('a restart with no reboot knows how long the cluster was down, whatever the wall clock says', () => {
  expect([YEAR, HOUR, -YEAR].flatMap((jump) => afterRestart(machine(60_000, jump)))).toEqual([60_000, 60_000, 60_000]);
  expect(afterRestart(machine(YEAR))).toEqual([YEAR]);
});

test("another machine's manager goes on from what it heard of the last one", () => {
  const moment = machine(HOUR, 24 * HOUR, 'b');
  const heard = markAt(machine(HOUR - 1000, 0, 'b'), start + HOUR - 1000);
  expect(readings(resumeClock(world.cluster, moment, heard), moment)).toEqual([HOUR]);
});

test('after a reboot the wall clock is believed for a plausible downtime, and only once', () => {
  const down = BELIEVED_DOWNTIME_MS;
  expect(afterRestart(machine(down, 0, 'b'), machine(down + 1000, HOUR, 'b'))).toEqual([down, down + 1000]);
});

test.each([YEAR, -YEAR])('a machine that boots %i ms off loses no downtime once its clock is set', (error) => {
  const moments = [machine(HOUR, error, 'b'), machine(HOUR + 1000, error, 'b'), machine(HOUR + 2000, 0, 'b')];
  expect(afterRestart(...moments)).toEqual([0, 1000, HOUR + 2000]);
});

test('a log that is a year ahead goes on counting', () => {
  world.now += YEAR;
  world.must({ type: 'CreateUser', request: { name: 'ann' } });
  for (const boot of ['a', 'b'])
    expect(afterRestart(machine(HOUR, 0, boot), machine(2 * HOUR, 0, boot))).toEqual([YEAR, YEAR + HOUR]);
});

test("an admin's word outlasts a restart, be the clock ahead of the log or behind it", () => {
  for (const step of [YEAR, -HOUR]) {
    world.must({ type: 'SetClock', clock: { ...markAt(machine(0), start + step), waits: step < 0 } });
    expect(afterRestart(machine(1000, step))).toEqual([step + 1000]);
  }
});
