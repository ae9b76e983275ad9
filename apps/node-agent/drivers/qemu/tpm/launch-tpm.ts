import { resolve } from 'node:path';
import type { RunSpec } from '#libs/control';
import { type Command, ensureHelper, type Jail, type JailedCommand } from '#libs/jail';
import { type Disks, rootOf } from '../../../storage';

/** Both have to be asked for before any other, as the relay hands them over as the first two. */
export function inheritTpm(qemu: JailedCommand): number {
  const channel = qemu.inherited('the channel to its TPM');
  qemu.inherited('the pipe that ends its TPM');
  return channel;
}

/** It logs nothing, since at some levels it would print what the guest sends. */
function swtpmCommand(jail: Jail): Command {
  const jailed = jail.newCommand();
  const [state, channel] = [jailed.inherited('its state'), jailed.inherited('its control channel')];
  return jailed.command('swtpm', [
    ...['socket', '--tpm2', '--log', 'file=-'],
    ...['--tpmstate', `backend-uri=file:///proc/self/fd/${state}`],
    ...['--ctrl', `type=unixio,clientfd=${channel}`],
  ]);
}

/** Empty for a TPM that is new, and for one whose state comes with the guest's memory. */
async function stateToLoad(spec: RunSpec, disks: Disks): Promise<string> {
  if (spec.incoming) return '';
  const { tpm } = disks.stateFilesOf(rootOf(spec));
  await tpm.removeDrafts();
  return !spec.resume && (await tpm.verify(spec.tpmState?.exists ?? false)) ? resolve(tpm.path) : '';
}

/** The command keeps its process id, and has a swtpm for as long as it lives. */
export async function withTpm(qemu: Command, spec: RunSpec, disks: Disks): Promise<Command> {
  const swtpm = swtpmCommand(disks.jail);
  const words = [swtpm.program, ...swtpm.args];
  return {
    program: await ensureHelper('tpm-relay'),
    args: [await stateToLoad(spec, disks), String(words.length), ...words, qemu.program, ...qemu.args],
  };
}
