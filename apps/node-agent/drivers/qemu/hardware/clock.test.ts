import { execFileSync } from 'node:child_process';
import { fixedZoneOf } from './clock';

test.each([
  ['UTC', '2026-07-01', 0],
  ['Europe/Berlin', '2026-01-01', 60],
  ['Europe/Berlin', '2026-07-01', 120],
  ['Asia/Kathmandu', '2026-07-01', 345],
  ['America/St_Johns', '2026-01-01', -210],
])('the C library takes %s on %s to be %d minutes ahead', (zone, day, minutes) => {
  const env = { TZ: fixedZoneOf(zone, Date.parse(day)) };
  const shown = execFileSync('/bin/date', ['-d', '@0', '+%FT%TZ'], { env, encoding: 'utf8' });
  expect(Date.parse(shown.trim()) / 60_000).toBe(minutes);
});
