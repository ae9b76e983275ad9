import { type CreateInstanceRequest, routes } from '#libs/contract';
import { parseForward, parsePair, UsageError } from '#libs/notation';
import { verb } from '../core';
import { argument, type Input, option, pairs, repeated } from '../core/input';
import * as read from '../core/input/values';
import { CREATE_FLAGS } from './fields';
import { waitAndShow, INSTANCE_WAIT_INPUTS } from './wait';

const { cores, memoryMiB, diskMiB, ...otherFlags } = CREATE_FLAGS;

export const REQUEST_INPUTS = {
  name: argument('<name>', "The instance's name, which is also the guest's host name", read.parseText),
  image: option('-i, --image <image>', 'Image to boot. Required, except with --cdrom or --driver sim', read.parseRef),
  ...{ cores, memoryMiB, diskMiB },
  disks: repeated(
    '--disk <name=size>',
    'Add an extra disk, such as data=100G, data=100G,image=IMAGE or data,image=IMAGE (repeatable)',
    read.parseDisk,
  ),
  cdroms: repeated(
    '--cdrom <image>',
    "Add a CD drive with this ISO, or '' for an empty one. With no --image the root disk is blank (repeatable)",
    read.orNone(read.parseRef),
  ),
  nics: repeated(
    '--nic <network>',
    'Add a network card, such as lan or lan,address=IP,mac=MAC. With none, it is on the network named default (repeatable)',
    read.parseNic,
  ),
  forwards: repeated(
    '-p, --forward <port>',
    'Forward a host port to the guest, such as 80, 8080:80 or 53/udp (repeatable)',
    parseForward,
  ),
  sshKeys: repeated('-k, --ssh-key <file>', 'Install a .pub or authorized_keys file (repeatable)', read.parsePath),
  userData: option('--user-data <file>', 'Script or cloud-config file for the guest, or - for stdin', read.parsePath),
  labels: pairs('-l, --label <key=value>', 'Add a label (repeatable)', parsePair),
  count: option('-n, --count <n>', 'Create NAME-1 to NAME-N. If one is refused, none is created', read.parseInteger),
  ...otherFlags,
  host: option('--host <host>', 'Run only on this host', read.parseRef),
  hostLabels: pairs('--host-label <key=value>', 'Run only on hosts with this label (repeatable)', parsePair),
  hints: pairs('--hint <key=value>', 'Give a hint, such as densePack=true (repeatable)', read.parseHint),
} satisfies Record<keyof CreateInstanceRequest, Input<unknown>>;

type GuestFiles = Readonly<{ sshKeys: readonly string[] | undefined; userData: string | undefined }>;

/** From their paths to their contents. */
export async function readGuestFiles({ sshKeys, userData }: GuestFiles): Promise<GuestFiles> {
  if (userData === '-' && sshKeys?.includes('-')) throw new UsageError('Only one of the files can be stdin.');
  // The readers are loaded on demand, since their libraries would slow every command's start.
  return {
    sshKeys: sshKeys && (await (await import('./ssh-keys.js')).readSshKeys(sshKeys)),
    userData: userData && (await (await import('./user-data.js')).readUserData(userData)),
  };
}

export const create = verb({
  name: 'create',
  summary: 'Create an instance, and wait until it runs',
  route: routes.createInstance,
  inputs: { ...REQUEST_INPUTS, ...INSTANCE_WAIT_INPUTS },
  examples: [
    'instance create web-1 --image tiny --memory 128M --forward 80',
    'instance create db --image tiny --user-data setup.sh --label tier=data',
    'instance create dev --image debian-12 --disk-size 20G --ssh-key ~/.ssh/id_ed25519.pub --forward 22',
    'instance create box --cdrom debian-netinst --disk-size 20G --memory 2G',
    'instance create load --driver sim --count 500',
  ],
  async run(session, { noWait, timeoutMs, ...request }) {
    const body = { ...request, ...(await readGuestFiles(request)) };
    const created = await session.call(routes.createInstance, { body });
    await waitAndShow(session, created, { goal: 'running', noWait, timeoutMs });
  },
});
