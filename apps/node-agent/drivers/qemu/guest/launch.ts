import { constants } from 'node:fs';
import type { Run } from '#libs/control';
import type { HardwareOffer } from '#libs/domain';
import type { Command, Jail } from '#libs/jail';
import { Failure, messageOf } from '#libs/runtime';
import { type ConsoleLogs, wireConsole } from '../../../guest-channel';
import { type Networking, sparesOf } from '../../../network';
import { RUN_FILES } from '../../../runs/run-folder';
import type { Storage } from '../../../storage';
import { files } from '../../../system/files';
import { withInputFile } from '../../../system/process';
import { noteOtherClients } from '../disks/clients';
import { inClockZone } from '../hardware/clock';
import { writeSeed } from '../hardware/cloud-init-seed';
import { type Accelerator, QEMU, qemuArguments } from '../hardware/command-line';
import { inheritTpm, withTpm } from '../tpm/launch-tpm';
import { writeWatchdogTable } from '../hardware/crash-devices';
import type { Guest } from './guest';

export type LaunchParts = Readonly<{ storage: Storage; networking: Networking; consoles: ConsoleLogs; jail: Jail }>;

const FIRST_UNPRIVILEGED_PORT = 1024;

async function savedMemoryOf({ spec }: Run, storage: Storage): Promise<string | undefined> {
  if (!spec.resume || spec.incoming) return undefined;
  const path = await storage.pathOfMemory(spec.resume);
  await files.access(path, constants.R_OK).catch((error: unknown) => {
    throw new Failure(`Cannot read its saved memory: ${messageOf(error)}`);
  });
  return path;
}

/** Has each part of the host get ready for a run, and gives the command that starts its QEMU in the jail. */
export async function prepareLaunch(
  { storage, networking, consoles, jail }: LaunchParts,
  { accelerator, hardware }: Readonly<{ accelerator: Accelerator; hardware: HardwareOffer }>,
  { folder, filling }: Pick<Guest, 'folder' | 'filling'>,
  signal: AbortSignal,
): Promise<Command> {
  const run = folder.record;
  const jailed = jail.newCommand();
  const tpm = run.spec.tpm ? inheritTpm(jailed) : undefined;
  const input = await savedMemoryOf(run, storage);
  const { args: disks, consoleLog } = await storage.prepare(run, signal, jailed.file, (disk) =>
    filling.backingOf(disk, signal),
  );
  const media = await storage.fetchMedia(run.spec, signal, jailed.file);
  await noteOtherClients(folder, storage.disks);
  // The source of a migration may be trimming the same log.
  if (!run.spec.incoming) await consoles.trim(storage.consoleLogOf(run));
  if (run.spec.cloudInit) await writeSeed(folder.file('seed'), run);
  const nics = await networking.prepare(run, jailed, sparesOf(run.spec, !hardware.machines.includes('pc-q35-8.2')));
  await wireConsole(folder, jailed);
  await writeWatchdogTable(folder);
  const sockets = { monitor: jailed.socket(RUN_FILES.monitor), guestAgent: jailed.socket(RUN_FILES.guestAgent) };
  const args = qemuArguments(run.spec, { disks, nics, media, consoleLog, sockets, tpm }, accelerator);
  const lowPorts = run.spec.forwards.some(({ hostPort }) => hostPort !== null && hostPort < FIRST_UNPRIVILEGED_PORT);
  const confined = jailed.command(QEMU, args, { folder: true, kvm: accelerator === 'kvm', network: true, lowPorts });
  const qemu = inClockZone(run.spec, confined);
  const command = run.spec.tpm ? await withTpm(qemu, run.spec, storage.disks) : qemu;
  return input === undefined ? command : withInputFile(input, command);
}
