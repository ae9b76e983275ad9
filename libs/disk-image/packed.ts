// Many makers publish a disk compressed, as in `disk.raw.xz`.
import { open } from 'node:fs/promises';
import { BadImage } from './disk';
import { runTool, type Target, timeoutMsFor } from './tool';

/** Each program, by the first bytes of its files in hex. */
const PACKERS = { gzip: /^1f8b08/, xz: /^fd377a585a00/, zstd: /^28b52ffd/, bzip2: /^425a683[1-9]314159265359/ };

/** A small file may hold many GiB of zeros. */
const EXTRA_TIMEOUT_MS = 600_000;

/** For data after the end, which is where OpenWrt puts its signature. */
const GZIP_WARNING = 2;

/** Says whether the file was compressed, and so has been written to the target. Past `maxBytes`, it fails with ENOSPC. */
export async function unpack(path: string, target: Target, signal?: AbortSignal): Promise<boolean> {
  const packed = await open(path);
  try {
    const { buffer } = await packed.read({ buffer: Buffer.alloc(16), position: 0 });
    const [program] = Object.entries(PACKERS).find(([, start]) => start.test(buffer.toString('hex'))) ?? [];
    if (!program) return false;
    const limits = { timeoutMs: EXTRA_TIMEOUT_MS + (await timeoutMsFor(path)), maxFileBytes: target.maxBytes, signal };
    const plain = await open(target.path, 'w', 0o600);
    const { status, words } = await runTool([program, '-dc'], limits, [packed.fd, plain.fd]).finally(() =>
      plain.close(),
    );
    if (status === 0 || (program === 'gzip' && status === GZIP_WARNING)) return true;
    throw new BadImage(`is damaged or cut short, and ${program} cannot unpack it: ${words}`);
  } finally {
    await packed.close();
  }
}
