import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Run } from '#libs/control';

/** One DNS label, whatever the name holds. */
export const hostNameOf = (name: string): string =>
  name
    .replace(/[^a-z0-9-]+/gi, '-')
    .slice(0, 63)
    .replace(/^-+|-+$/g, '') || 'guest';

/** Writes the files of a NoCloud data source. The values are quoted, or YAML would read a name such as `no` as false. */
export async function writeSeed(folder: string, { instance, spec }: Run): Promise<void> {
  const metaData = `instance-id: "${instance}"\nlocal-hostname: "${hostNameOf(spec.name)}"\n`;
  await mkdir(folder, { mode: 0o700 });
  await writeFile(join(folder, 'meta-data'), metaData, { mode: 0o600 });
  await writeFile(join(folder, 'user-data'), spec.userData ?? '', { mode: 0o600 });
}
