import { HeartbeatShortener } from '../agent/heartbeat-shortener';
import { readHeartbeat } from './short-forms';

const usual = { boot: '0b7c-11', seq: 12, seen: { generation: 1, position: 40 }, same: 3 };

test.each([usual, { ...usual, seen: null }, { ...usual, boot: 'with "runs" in it' }])(
  '%j is read as a short heartbeat, whatever other keys it has',
  (heartbeat) => expect(readHeartbeat({ ...heartbeat, more: true })).toEqual(heartbeat),
);

test.each([{ boot: 'b'.repeat(257) }, { seq: -1 }, { seq: 1.5 }, { same: 2 ** 60 }])(
  'a short heartbeat with %j is malformed',
  (fault) => expect(readHeartbeat({ ...usual, ...fault })).toBeUndefined(),
);

test("our own agent's repeat is read as a short heartbeat", () => {
  const shortener = new HeartbeatShortener();
  const whole: any = { boot: usual.boot, seq: usual.same, seen: usual.seen, runs: [] };
  shortener.note(whole);
  shortener.acknowledged(whole.seq);
  expect(readHeartbeat(shortener.shorten({ ...whole, seq: usual.seq }))).toEqual(usual);
});
