export const QEMU = 'qemu-system-x86_64';

export type Accelerator = 'kvm' | 'emulated';

/** A machine type, and a CPU model unless that machine has no processor. */
export type Board = Readonly<{ machine: string; cpu: string | null }>;

/** QEMU's arguments for a confined machine with no devices. */
export function emptyMachine(accelerator: Accelerator, { machine, cpu }: Board): string[] {
  return [
    ['-machine', machine],
    // The cache of translated code may otherwise grow to 1 GiB for each guest.
    ['-accel', accelerator === 'kvm' ? 'kvm' : 'tcg,tb-size=128'],
    cpu === null ? [] : ['-cpu', cpu],
    ['-nodefaults', '-no-user-config', '-display', 'none'],
    ['-sandbox', 'on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny'],
  ].flat();
}
