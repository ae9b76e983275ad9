import { type ChangeInstanceRequest, routes } from '#libs/contract';
import { parseForward, parsePair, parseSizeMiB } from '#libs/notation';
import { editLabels, LABEL_EDITS, requireAChange } from '../core/input/changes';
import { type Input, option, pairs, repeated, toggle } from '../core/input/inputs';
import * as read from '../core/input/values';
import { verb } from '../core/verb';
import { readGuestFiles } from './create';
import { ref } from './selection';
import { instanceSheet } from './views';

const NO_RUN = 'not while it runs';
const UNBUILT = 'only before it is first placed';

const CHANGE_INPUTS = {
  priority: option('--priority <n>', 'Higher is placed sooner', read.parseInteger),
  ha: toggle('--ha', 'From its next run, start again elsewhere if its host dies; or --no-ha'),
  protected: toggle('--protected', 'Refuse to be destroyed; or --no-protected'),
  autostart: toggle('--autostart', 'Start again after a crash; or --no-autostart'),
  retryBroken: toggle('--retry-broken', 'Try a failover again as room appears; or --no-retry-broken'),
  anyCpu: toggle('--any-cpu', 'Let a failover leave the CPU pool; or --no-any-cpu'),
  cores: option('-c, --cores <n>', `Virtual cores; ${NO_RUN}`, read.parseInteger),
  memoryMiB: option('-m, --memory <size>', `Such as 512M or 2G; ${NO_RUN}`, parseSizeMiB),
  diskMiB: option('--disk-size <size>', `The root disk, which only grows once made; ${NO_RUN}`, parseSizeMiB),
  disks: repeated('--disk <name=size>', `Add or resize an extra disk; repeatable; ${NO_RUN}`, read.parseDisk),
  removeDisks: repeated('--remove-disk <name>', 'Leave out a disk that has not been made; repeatable', read.parseText),
  forwards: repeated('-p, --forward <port>', `Replace its forwards; repeatable; ${NO_RUN}`, parseForward),
  firmware: option('--firmware <kind>', `bios or uefi; ${NO_RUN}`, read.parseChoice(['bios', 'uefi'])),
  cpu: option('--cpu <model>', `A CPU model, host, or '' to choose anew; ${NO_RUN}`, read.orNone(read.parseText)),
  host: option('--host <host>', "Run on this host alone, or with '' on any", read.orNone(read.parseRef)),
  hostLabels: pairs('--host-label <key=value>', `A label that its host must have; repeatable; ${NO_RUN}`, parsePair),
  role: option('--role <role>', `The role that its host must take; ${NO_RUN}`, read.parseText),
  apart: option('--apart <key>', `Its apart key, or '' for none; ${NO_RUN}`, read.orNone(read.parseText)),
  hints: pairs('--hint <key=value>', `Add or change a hint; repeatable; ${NO_RUN}`, read.parseHint),
  manual: toggle('--manual', `Never poll it; or --no-manual; ${NO_RUN}`),
  image: option('-i, --image <image>', `What it boots; ${UNBUILT}`, read.parseRef),
  driver: option('--driver <driver>', `qemu or sim; ${UNBUILT}`, read.parseText),
  storage: option('--storage <kind>', `local or shared; ${UNBUILT}`, read.parseStorage),
  nics: repeated('--nic <network>', `Replace its NICs; repeatable; ${UNBUILT}`, read.parseNic),
  sshKeys: repeated('-k, --ssh-key <file>', `Replace its SSH keys; repeatable; ${UNBUILT}`, read.parsePath),
  userData: option('--user-data <file>', `Replace its user data; ${UNBUILT}`, read.parsePath),
} satisfies Record<Exclude<keyof ChangeInstanceRequest, 'labels'>, Input<unknown>>;

export const set = verb({
  name: 'set',
  summary: "Change an instance's labels, size, disks, placement or options",
  route: routes.changeInstance,
  inputs: {
    ref,
    ...LABEL_EDITS,
    ...CHANGE_INPUTS,
    unneeded: repeated(
      '--remove-host-label <key>',
      `Its host need not have this label; repeatable; ${NO_RUN}`,
      read.parseText,
    ),
  },
  examples: [
    'instance set web-1 --label tier=web --unlabel draft',
    'instance set web-1 --cores 2 --memory 1G',
    'instance set web-1 --disk-size 40G --disk data=200G',
    'instance set web-1 --host local-2',
  ],
  async run(session, { ref: given, unlabel, unneeded, ...changes }) {
    requireAChange({ unlabel, unneeded, ...changes });
    const body = {
      ...changes,
      ...(await readGuestFiles(changes)),
      labels: editLabels(changes.labels, unlabel),
      hostLabels: editLabels(changes.hostLabels, unneeded),
    };
    session.show(await session.call(routes.changeInstance, { ref: given, body }), instanceSheet);
  },
});
