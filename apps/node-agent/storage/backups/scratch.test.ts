import { MIB } from '#libs/disk-image';
import { allowanceOf } from './scratch';

const GIB = 1024 * MIB;

test('a small disk gets no more than it could need, and a large one the rest of the share', () => {
  expect(allowanceOf([1024 * GIB, 100 * MIB], 41 * GIB, 0)).toEqual({
    limits: [10 * GIB - 105 * MIB, 105 * MIB],
    floorBytes: GIB,
  });
});

test('however many backups begin, their limits leave the guests room', () => {
  let promised = 0;
  const beginMany = (): void => {
    for (let count = 0; count < 1000; count++) promised += allowanceOf([1024 * GIB], 41 * GIB, promised).limits[0]!;
  };
  expect(beginMany).toThrow(/too little space.*41984 MiB are free, and other backups may take 409\d\d MiB/);
  expect(promised).toBeLessThan(40 * GIB);
});
