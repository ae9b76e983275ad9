// This machine's tpm2-tools on a CD, for guests that have none.
import { basename, join } from 'node:path';
import { requireProgram, runProgram } from '#libs/runtime';

/** The tools load it by name, so `ldd` does not list it. */
const DEVICE_LIBRARY = '/usr/lib/x86_64-linux-gnu/libtss2-tcti-device.so.0';

/** Makes `tpm-tools.iso` in the folder. */
export async function makeTpmToolsIso(folder: string): Promise<string> {
  const [program, iso] = [requireProgram('tpm2'), join(folder, 'tpm-tools.iso')];
  const linked = (await runProgram('ldd', [program])).match(/\/\S+/g) ?? [];
  const grafts = [program, ...linked, DEVICE_LIBRARY].map((path) => `${basename(path)}=${path}`);
  await runProgram('xorriso', ['-as', 'mkisofs', '-quiet', '-r', '-f', '-o', iso, '-graft-points', ...grafts]);
  return iso;
}

/** Put before a script, it mounts that CD, and defines `tpm2`, as in `tpm2 getrandom --hex 4`. */
export const withTpmTools = (drive: string): string => `
  [ -e /opt/tpm2 ] || mount -r -t iso9660 ${drive} /opt
  tpm2() { TPM2TOOLS_TCTI=device:/dev/tpmrm0 /opt/ld-linux-x86-64.so.2 --library-path /opt /opt/tpm2 "$@"; }
`;
