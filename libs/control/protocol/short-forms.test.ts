import { HeartbeatShortener } from '../agent/heartbeat-shortener';
import { shortHeartbeatSchema, readShortHeartbeat } from './short-forms';

const usual = { boot: '0b7c-11', seq: 12, seen: { generation: 1, position: 40 }, same: 3 };

test.each([
  usual,
  { ...usual, seen: null },
  { ...usual, boot: 'with "quotes"' },
  { ...usual, boot: 'b'.repeat(257) },
  { ...usual, seq: -1 },
  { ...usual, seq: 1.5 },
  { ...usual, same: 2 ** 60 },
  { ...usual, more: true },
  { same: 3, seq: 12, boot: 'b', seen: { position: 40, generation: 1 } },
])('%j reads as its schema says, however it is laid out', (heartbeat) => {
  const { data } = shortHeartbeatSchema.safeParse(heartbeat);
  for (const indent of [0, 2]) expect(readShortHeartbeat(JSON.stringify(heartbeat, null, indent))).toEqual(data);
});

test("our own agent's is read without the schema", () => {
  const shortener = new HeartbeatShortener();
  const whole: any = { boot: usual.boot, seq: usual.same, seen: usual.seen, runs: [] };
  shortener.note(whole);
  shortener.acknowledged(whole.seq);
  const parse = jest.spyOn(shortHeartbeatSchema, 'safeParse');
  expect(readShortHeartbeat(JSON.stringify(shortener.shorten({ ...whole, seq: usual.seq })))).toEqual(usual);
  expect(parse).not.toHaveBeenCalled();
});
