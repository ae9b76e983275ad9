import { drawingOnly, isReport } from './terminal-codes';

const codes = (text: string): string[] => text.split(' ').map((code) => code.replaceAll('^', '\x1b'));

test.each(
  codes('^[6n ^[?6n ^[5n ^[c ^[>c ^Z \x05 ^[18t ^[?u ^[?4m ^[>q ^[?12$p ^]11;?\x07 ^]52;c;?^\\ ^P$qm^\\ ^P+q544e^\\'),
)('the question %j is taken out of old output', (question) => {
  expect(drawingOnly(`a${question}b`)).toBe('ab');
});

test.each(codes('^[?1004h ^[?1000h ^[?25;1003h ^[?2048h'))('so is %j, which turns reports on', (mode) => {
  expect(drawingOnly(mode)).toBe('');
});

test.each(codes('^^[6n[6n ^[6^[6nn ^[\n6n \xc2\x9b6n \xc2^[c\x9b6n ^]11;?\n\x07 ^[6'))(
  'no question is left of the pieces %j',
  (pieces) => expect([...drawingOnly(pieces)].filter((byte) => '\x1b\xc2'.includes(byte))).toEqual([]),
);

test('text, colours and drawing stay', () => {
  const text = Buffer.from('café £5 ✓\r\n').toString('latin1');
  const screen = `\x1b[?1049h\x1b[2J\x1b[3;4H\x1b(B\x1b[1;38;5;9m${text}\x1b[m\x1b[K\x1b[?12;25l`;
  expect(drawingOnly(screen)).toBe(screen);
});

test("a terminal's answers are told from keys", () => {
  const answers = codes('^[32;124R ^[?1;2c ^[>0;276;0c ^[0n ^[I ^[<0;3;4M ^[?12;2$y ^]11;rgb:0/0/0^\\ ^[2;2R^[3;1R');
  expect(answers.filter((each) => !isReport(each))).toEqual([]);
  expect(codes('a ^ ^[A ^OR ^[1;5C ^[3~ ^[200~x^[201~ ^[2;2Rls').filter(isReport)).toEqual([]);
});
