import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import { routes } from '#libs/contract';
import { Failure, findProgram } from '#libs/runtime';
import { catchingSignals, verb } from '../core';
import { argument, option, repeated, rest } from '../core/input';
import { parsePath, parseRef, parseText } from '../core/input/values';
import { type SshAddress, sshAddressOf } from './ssh-address';

/** ssh's own failure, as against the command's. */
const SSH_FAILED = 255;

type Login = Readonly<{ user?: string; identity?: string; options?: readonly string[]; command: readonly string[] }>;

function parseDestination(text: string): Readonly<{ user: string | undefined; ref: string }> {
  const at = text.lastIndexOf('@');
  return { user: at > 0 ? text.slice(0, at) : undefined, ref: parseRef(text.slice(at + 1)) };
}

export const ssh = verb({
  name: 'ssh',
  summary: 'Log in to a guest with ssh',
  details: "The instance needs --forward 22 or a bridge network. drover exits with ssh's status.",
  inputs: {
    destination: argument('<instance>', "The instance's name or id, or USER@NAME", parseDestination),
    command: rest('[command...]', "Command for the guest's shell, after --", parseText),
    user: option('-u, --user <name>', 'User to log in as, such as debian or ubuntu', parseText),
    identity: option('-i, --identity <file>', 'Private key to log in with', parsePath),
    options: repeated('-o, --option <option>', 'An ssh option, such as ForwardAgent=yes (repeatable)', parseText),
  },
  examples: ['instance ssh debian@web-1', 'instance ssh web-1 --user debian --identity ~/.ssh/lab -- uptime'],
  async run(session, { destination, user = destination.user, ...login }) {
    const instance = await session.call(routes.getInstance, { ref: destination.ref });
    const { items: networks } = await session.list(routes.listNetworks);
    const way = sshAddressOf(instance, networks, (await session.client()).url);
    session.status = await runSsh(sshArguments(instance.id, way, { ...login, user }));
    if (session.status !== SSH_FAILED) return;
    const keys = instance.sshKeys.length === 0 ? ' It was created with no --ssh-key.' : '';
    session.terminal.note(
      `drover: if ssh could not log in, ${instance.name} may be booting, have no SSH server, or need --user.${keys}`,
    );
  },
});

function sshArguments(id: string, { address, port }: SshAddress, login: Login): string[] {
  const { user, identity, options = [], command } = login;
  // ssh keeps the earliest value of an option, so the user's come before these.
  const defaults = [
    // Ports and addresses pass from guest to guest, and change as a guest moves. Its id does neither.
    `HostKeyAlias=drover-${id}`,
    'CheckHostIP=no',
    'StrictHostKeyChecking=accept-new',
    ...(identity ? ['IdentitiesOnly=yes'] : []),
  ];
  return [
    ...[...options, ...defaults].flatMap((setting) => ['-o', setting]),
    ...(user ? ['-l', user] : []),
    ...(identity ? ['-i', identity] : []),
    ...['-p', String(port), '--', address, ...command],
  ];
}

/** Gives its exit status, as a shell would. */
function runSsh(args: readonly string[]): Promise<number> {
  const program = findProgram('ssh');
  if (!program) throw new Failure('ssh is not installed. Install the package openssh-client.');
  const child = spawn(program, args, { stdio: 'inherit' });
  const ended = new Promise<number>((resolve, reject) => {
    child.on('error', reject);
    child.on('exit', (status, signal) => resolve(signal ? 128 + constants.signals[signal] : (status ?? SSH_FAILED)));
  });
  const forward = (signal: NodeJS.Signals): boolean => child.kill(signal);
  return catchingSignals(forward, () => ended);
}
