// qemu-img is always told a file's format. Left to guess, it could take a raw disk's first sector for a header, or text
// for a VMDK descriptor, and open the files that those name. It sees a qcow2 or a VMDK only after their inspection.
import { resolve } from 'node:path';
import { z } from 'zod';
import { BadImage, type DiskFormat } from './disk';
import { runTool, type Target, timeoutMsFor } from './tool';

/** The exit status of a check that found leaked clusters, which only waste space. */
const ONLY_LEAKS = 3;

const NODES: Readonly<Record<DiskFormat, Readonly<{ driver: string } & Record<string, unknown>>>> = {
  raw: { driver: 'raw' },
  qcow2: { driver: 'qcow2', backing: null },
  vmdk: { driver: 'vmdk', backing: null },
  // For most makers QEMU would go by a geometry that falls short of the disk's end, where a GPT keeps its copy.
  vhd: { driver: 'vpc', force_size_calc: 'current_size' },
  vhdx: { driver: 'vhdx' },
  vdi: { driver: 'vdi' },
  parallels: { driver: 'parallels' },
};

/** A file name whose meaning no path can change, and that rules out a backing file once more. */
function sourceOf(filename: string, format: DiskFormat): string[] {
  const node = { ...NODES[format], file: { driver: 'file', filename } };
  return ['-f', node.driver, `json:${JSON.stringify(node)}`];
}

const withoutPaths = (words: string): string => words.replace(/'json:.*?\}\}'/g, 'it').replaceAll('qemu-img: ', '');

const extentsSchema = z.array(z.object({ start: z.number(), length: z.number(), offset: z.number().optional() }));

/** The size of the disk, and how far into the file its data reaches. Throws `BadImage` if QEMU cannot read it. */
export async function measure(
  path: string,
  format: DiskFormat,
  signal?: AbortSignal,
): Promise<Readonly<{ virtualBytes: number; dataEnd: number }>> {
  const limits = { timeoutMs: await timeoutMsFor(path), signal };
  const command = ['qemu-img', 'map', '--output=json', ...sourceOf(path, format)] as const;
  const { status, words, output } = await runTool(command, limits);
  if (status !== 0) throw new BadImage(`is a ${format} image that QEMU cannot read: ${withoutPaths(words)}`);
  const extents = extentsSchema.parse(JSON.parse(output));
  return {
    virtualBytes: extents.reduce((end, { start, length }) => Math.max(end, start + length), 0),
    dataEnd: extents.reduce((end, { offset, length }) => Math.max(end, offset === undefined ? 0 : offset + length), 0),
  };
}

/** Throws `BadImage` if the file's tables contradict each other. */
export async function checkQcow2(path: string, signal?: AbortSignal): Promise<void> {
  const limits = { timeoutMs: await timeoutMsFor(path), signal };
  const { status, words } = await runTool(['qemu-img', 'check', ...sourceOf(path, 'qcow2')], limits);
  if (status === 0 || status === ONLY_LEAKS) return;
  throw new BadImage(`is damaged, and fails \`qemu-img check\`: ${withoutPaths(words)}`);
}

/** The same input gives the same bytes, so a repeated upload has the same digest. Past `maxBytes`, it fails with ENOSPC. */
export async function convertToQcow2(
  path: string,
  format: DiskFormat,
  target: Target,
  signal?: AbortSignal,
): Promise<void> {
  const limits = { timeoutMs: await timeoutMsFor(path), maxFileBytes: target.maxBytes, signal };
  const command = ['qemu-img', 'convert', '-O', 'qcow2', ...sourceOf(path, format), resolve(target.path)] as const;
  const { status, words } = await runTool(command, limits);
  if (status !== 0) throw new BadImage(`is damaged, and cannot be converted: ${withoutPaths(words)}`);
}
