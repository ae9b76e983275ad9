import { parseTrace } from './trace';

const read = (text: string) => parseTrace(Buffer.from(text));

const CLEAN = 'vm,vcpus,memory_mib,start_s,end_s\n1,2,512,0,300\n2,4,1024,0,600\n';
const ARRIVALS = [
  { cores: 2, memoryMiB: 512, startSeconds: 0, endSeconds: 300 },
  { cores: 4, memoryMiB: 1024, startSeconds: 0, endSeconds: 600 },
];

test.each([
  ['clean', Buffer.from(CLEAN)],
  ['with a BOM, CRLF and semicolons', Buffer.from(`\uFEFF${CLEAN.replaceAll(',', ';').replaceAll('\n', '\r\n')}`)],
  ['in UTF-16 with tabs', Buffer.from(`\uFEFF${CLEAN.replaceAll(',', '\t')}`, 'utf16le')],
  [
    'sorted otherwise, in other case and column order',
    Buffer.from('End_S,"Memory MiB",VM,vCPUs,Start_s\n600,1024,2,4,0\n300,512.0,1,2,0'),
  ],
  [
    'with a title, blank rows and no vm',
    Buffer.from('Our day\n\nvcpus,memory_mib,start_s,end_s,\n2,512,0,300,\n,,,,\n4,1024,0,600,\n\n'),
  ],
])('a trace %s reads the same', (_form, bytes) => {
  expect(parseTrace(bytes)).toEqual(ARRIVALS);
});

test.each([
  ['commas', ',', '"16,384"', '"86,400"'],
  ['points, between semicolons', ';', '16.384', '86.400'],
  ['points that a decimal comma explains', '\t', '16.384', '86.400,00'],
  ['commas that a decimal point explains', ';', '16,384', '86,400.00'],
  ['spaces', ';', '16\u202f384', '86\u00a0400'],
  ['apostrophes', ';', "16'384", '86\u2019400'],
  ['commas and units', ',', '"16,384 MiB"', '"86,400 s"'],
])('thousands may be separated by %s', (_form, delimiter, memory, end) => {
  const lines = [
    ['vcpus', 'memory_mib', 'start_s', 'end_s'],
    ['-', 'MiB', '(s)', '(s)'],
    ['2', memory, '0', end],
  ];
  expect(read(lines.map((cells) => cells.join(delimiter)).join('\n'))).toEqual([
    { cores: 2, memoryMiB: 16_384, startSeconds: 0, endSeconds: 86_400 },
  ]);
});

test('a number with two separators shows what one means in the rest of the file', () => {
  expect(read(`${CLEAN}3,2,1.024,0,1.234.567`).at(-1)).toMatchObject({ memoryMiB: 1024, endSeconds: 1_234_567 });
});

test.each([
  [`${CLEAN}3,2,2 GiB,0,300`, 'line 4: memory_mib must be a whole number from 1, not "2 GiB"'],
  [`${CLEAN}3,2,512,0,300 ms`, 'line 4: end_s must be a whole number from 1, not "300 ms"'],
  ['vcpus;memory_mib;start_s;end_s\n1;512;1.500;20.25', 'line 2: start_s must be a whole number from 0, not "1.500"'],
  ['vcpus\tmemory_mib\tstart_s\tend_s\n1\t2,000\t0\t9', '"2,000" is 2000 if the comma separates thousands, and 2 if'],
  [`${CLEAN}\n3,two,512,0,300`, 'line 5: vcpus must be a whole number from 1, not "two"'],
  [`${CLEAN}3,2,1.024,0,300`, 'line 4: memory_mib "1.024" is 1024 if the point separates thousands, and 1.024 if'],
  [`${CLEAN}3,2,1,024,0,300`, 'line 4: it has more cells than the header'],
  [`${CLEAN}3,2,512,300,300`, 'line 4: end_s must be a whole number from 301, not "300"'],
  [`${CLEAN}3,2,512`, 'line 4: start_s must be a whole number from 0, not ""'],
  ['vm,vcpus,start_s,end_s\n1,2,0,300', 'no header with the columns'],
  ['vcpus,vcpus,memory_mib,start_s,end_s\n1,2,3,4,5', 'line 1: the column vcpus is there twice'],
  ['vcpus,memory_mib,start_s,end_s\n', 'it has no rows'],
])('%j is refused: %s', (text, cause) => {
  expect(() => read(text)).toThrow(cause);
});
