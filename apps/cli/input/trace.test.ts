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
  [`${CLEAN}\n3,two,512,0,300`, 'line 5: vcpus must be a whole number from 1, not "two"'],
  [`${CLEAN}3,2,1.024,0,300`, 'line 4: memory_mib must be a whole number from 1, not "1.024"'],
  [`${CLEAN}3,2,1,024,0,300`, 'line 4: it has more cells than the header'],
  [`${CLEAN}3,2,512,300,300`, 'line 4: end_s must be a whole number from 301, not "300"'],
  [`${CLEAN}3,2,512`, 'line 4: start_s must be a whole number from 0, not ""'],
  ['vm,vcpus,start_s,end_s\n1,2,0,300', 'no header with the columns'],
  ['vcpus,vcpus,memory_mib,start_s,end_s\n1,2,3,4,5', 'line 1: the column vcpus is there twice'],
  ['vcpus,memory_mib,start_s,end_s\n', 'it has no rows'],
])('%j is refused: %s', (text, cause) => {
  expect(() => read(text)).toThrow(cause);
});
