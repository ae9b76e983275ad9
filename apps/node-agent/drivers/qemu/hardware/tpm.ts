/** The TPM has the addresses that the TCG gives it, from 0xfed40000, and no PCI slot. `channel` is a descriptor. */
export const tpmArguments = (channel: number): string[] => [
  ...['-chardev', `socket,id=tpm,fd=${channel}`],
  ...['-tpmdev', 'emulator,id=tpm,chardev=tpm'],
  ...['-device', 'tpm-crb,tpmdev=tpm'],
];
