import { MessageReader } from './json-socket';

function readAll(...chunks: (string | Buffer)[]): unknown[] {
  const reader = new MessageReader();
  return chunks.flatMap((chunk) => reader.read(Buffer.from(chunk)));
}

test('messages are found wherever the chunks break, even inside a character', () => {
  const bytes = Buffer.from('{"id":"a","return":"é"}\r\n{"event":"STOP"}\n');
  for (let cut = 0; cut <= bytes.length; cut++) {
    expect(readAll(bytes.subarray(0, cut), bytes.subarray(cut))).toEqual([{ id: 'a', return: 'é' }, { event: 'STOP' }]);
  }
});

test('the reset byte discards the half of a reply that came before it', () => {
  expect(readAll('{"return":{"out-da', Buffer.of(0xff), '{"return":7}\n')).toEqual([{ return: 7 }]);
});

test('nonsense and overlong lines are dropped', () => {
  const overlong = [`{"return":"${'x'.repeat(3 << 20)}`, '"}\n'];
  expect(readAll('hello\n[1]\n{"id":5}\n', ...overlong, '{"return":1}\n')).toEqual([{ return: 1 }]);
});
