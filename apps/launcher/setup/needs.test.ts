import { needsOf, type Purpose } from './needs';

const programsOf = (purpose: Purpose, isPackaged: boolean) =>
  needsOf(purpose, { tinyImage: isPackaged, helpers: isPackaged }).programs;

test('a host gets no servers, and a control machine what a backup-worker runs', () => {
  expect(programsOf('agent', true)).toEqual(['qemu-system-x86_64', 'qemu-img']);
  expect(programsOf('serve', true)).toEqual([
    ...['postgres', 'initdb', 'nats-server', 'qemu-img', 'blkid'],
    ...['restic', 'qemu-system-x86_64'],
  ]);
  expect(programsOf('client', false)).toEqual([]);
});

test('tools are installed only to build what is missing and needed', () => {
  const toolsOf = (purpose: Purpose, isPackaged: boolean) =>
    programsOf(purpose, isPackaged).filter((name) => ['syslinux', 'gcc'].includes(name));
  expect(toolsOf('up', true)).toEqual([]);
  expect(toolsOf('up', false)).toEqual(['syslinux', 'gcc']);
  expect(toolsOf('agent', false)).toEqual(['gcc']);
  expect(toolsOf('serve', false)).toEqual(['syslinux', 'gcc']);
});
