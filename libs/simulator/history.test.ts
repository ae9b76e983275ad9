import { Auditor, type Finding, storyOf } from '#libs/domain';
import { simulate } from '.';

/** One each with plain instances, services, backups and groups. */
const SEEDS = [1, 2, 3, 4];

test.each(SEEDS)('the log of seed %i passes the audit, and reads as whole sentences', (seed) => {
  const { events } = simulate(seed);
  const findings: Finding[] = [];
  const claims = [...new Auditor((finding) => findings.push(finding)).take(events, true)].flatMap(
    (each) => each.claims,
  );
  expect(findings).toEqual([]);
  const runs = claims.filter(({ check }) => check === 'runs').map(({ id }) => id);
  expect(runs).toEqual([...new Set(runs)]);
  const story = storyOf(events, { companions: new Map(), background: events });
  expect(story.length).toBeGreaterThan(20);
  expect(story.map(({ text }) => text).filter((text) => /undefined|\[object| {2}| \.$/.test(text))).toEqual([]);
});
