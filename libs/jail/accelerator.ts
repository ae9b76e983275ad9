import { access, constants, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Logger, messageOf } from '#libs/runtime';
import { Jail } from './jail';
import { type Accelerator, emptyMachine, QEMU } from './machine';

const PROBE_DISK = 'probe.img';
const PROBE_TIMEOUT_MS = 10_000;
/** An emulated probe takes a fifth of this. If it takes longer, the machine is busy or slow, and KVM gets more time. */
const BUSY_MS = 1000;
const BUSY_TIMEOUT_MS = 60_000;

/** A boot sector that prints K and resets the machine. */
function probeDisk(): Buffer {
  const disk = Buffer.alloc(1 << 20);
  const code = [
    [0xba, 0xf8, 0x03], // mov dx, 0x3f8 (the serial port)
    [0xb0, 0x4b, 0xee], // mov al, 'K'; out dx, al
    [0xb0, 0xfe, 0xe6, 0x64], // mov al, 0xfe; out 0x64, al (the reset line)
    [0xeb, 0xfe], // jmp $
  ];
  disk.set(code.flat());
  disk.set([0x55, 0xaa], 510);
  return disk;
}

/** Rejects unless a guest really executes. Under some hypervisors KVM starts, says that it runs, and does nothing. */
export async function probe(
  accelerator: Accelerator,
  folder: string,
  jail: Jail,
  timeoutMs = PROBE_TIMEOUT_MS,
): Promise<void> {
  const machine = emptyMachine(accelerator, { machine: 'q35', cpu: 'max' });
  const args = [...machine, '-m', '16M', '-no-reboot', '-serial', 'stdio'];
  await writeFile(join(folder, PROBE_DISK), probeDisk());
  try {
    const jailed = jail.newCommand();
    const drive = ['-drive', `file=${jailed.file(join(folder, PROBE_DISK), 'write')},format=raw,if=virtio`];
    const options = { kvm: accelerator === 'kvm', timeoutMs };
    const output = await jailed.run(QEMU, [...args, ...drive], options);
    if (!output.includes('K')) throw new Error('the probe guest printed nothing');
  } finally {
    await rm(join(folder, PROBE_DISK), { force: true });
  }
}

/** Rejects with the reason that KVM cannot be used, if there is one. */
export async function requireKvm(folder: string, jail?: Jail): Promise<void> {
  const processors = await readFile('/proc/cpuinfo', 'utf8');
  if (!/^flags\s*:.*\b(vmx|svm)\b/m.test(processors)) throw new Error('the processor has neither vmx nor svm');
  await access('/dev/kvm', constants.R_OK | constants.W_OK);
  const opened = jail ?? (await Jail.open(undefined));
  await tryKvm((accelerator, timeoutMs) => probe(accelerator, folder, opened, timeoutMs));
}

/** A host that took a busy moment for broken KVM would emulate its guests until its agent's next start. */
export async function tryKvm(attempt: (accelerator: Accelerator, timeoutMs: number) => Promise<void>): Promise<void> {
  try {
    await attempt('kvm', PROBE_TIMEOUT_MS);
  } catch (error) {
    const began = performance.now();
    await attempt('emulated', PROBE_TIMEOUT_MS).catch(() => undefined);
    if (performance.now() - began < BUSY_MS) throw error;
    await attempt('kvm', BUSY_TIMEOUT_MS);
  }
}

export async function chooseAccelerator(folder: string, jail: Jail, logger: Logger): Promise<Accelerator> {
  try {
    await requireKvm(folder, jail);
    return 'kvm';
  } catch (error) {
    logger.info({ cause: messageOf(error) }, 'KVM is not usable, so guests will be emulated');
    return 'emulated';
  }
}
