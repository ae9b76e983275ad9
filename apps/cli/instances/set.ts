import { type ChangeInstanceRequest, routes } from '#libs/contract';
import { parseForward, parsePair } from '#libs/notation';
import { verb, WAIT_INPUTS } from '../core';
import {
  argument,
  editLabels,
  flag,
  type Input,
  LABEL_EDITS,
  option,
  pairs,
  repeated,
  requireAChange,
  toggle,
} from '../core/input';
import * as read from '../core/input/values';
import { withWayBack } from '../trash/way-back';
import { readGuestFiles } from './create';
import { SET_FLAGS, WHEN } from './fields';
import { awaitChanges, requireApplied } from './pending';
import { ref } from './selection';
import { instanceSheet } from './views';

const CHANGE_INPUTS = {
  ...SET_FLAGS,
  ha: toggle('--ha', 'Restart it elsewhere if its host dies, from its next run on. Undo with --no-ha'),
  disks: repeated(
    '--disk <name=size>',
    'Add or grow an extra disk, such as data=100G or data,image=IMAGE. Stop it first to add one (repeatable)',
    read.parseDisk,
  ),
  removeDisks: repeated(
    '--remove-disk <name>',
    `Put an extra disk in the trash, or detach one with keep (repeatable)${WHEN.stopped}`,
    read.parseText,
  ),
  cdroms: repeated(
    '--cdrom <image>',
    "Replace its CD drives: give each an ISO, or '' to leave it empty (repeatable)",
    read.orNone(read.parseRef),
  ),
  forwards: repeated('-p, --forward <port>', 'Replace its forwards (repeatable)', parseForward),
  host: option('--host <host>', "Run only on this host. Use '' for any host", read.orNone(read.parseRef)),
  hostLabels: pairs(
    '--host-label <key=value>',
    `Run only on hosts with this label (repeatable)${WHEN.stopped}`,
    parsePair,
  ),
  hints: pairs('--hint <key=value>', `Add or change a hint (repeatable)${WHEN.stopped}`, read.parseHint),
  image: option('-i, --image <image>', `Image to boot${WHEN.unbuilt}`, read.parseRef),
  nics: repeated('--nic <network>', 'Replace its NICs (repeatable)', read.parseNic),
  addNics: repeated(
    '--add-nic <network>',
    'Add a NIC, such as lan or lan,address=10.1.0.5 (repeatable)',
    read.parseNic,
  ),
  removeNics: repeated('--remove-nic <nic>', 'Remove a NIC, by its MAC or its network (repeatable)', read.parseText),
  sshKeys: repeated('-k, --ssh-key <file>', `Replace its SSH keys (repeatable)${WHEN.unbuilt}`, read.parsePath),
  userData: option('--user-data <file>', `Replace its user data${WHEN.unbuilt}`, read.parsePath),
} satisfies Record<Exclude<keyof ChangeInstanceRequest, 'labels'>, Input<unknown>>;

export const set = verb({
  name: 'set',
  summary: "Change an instance's labels, size, disks, NICs, placement or options",
  route: routes.changeInstance,
  inputs: {
    ref,
    ...LABEL_EDITS,
    ...CHANGE_INPUTS,
    unneeded: repeated(
      '--remove-host-label <key>',
      `Stop requiring this host label (repeatable)${WHEN.stopped}`,
      read.parseText,
    ),
    removeCdroms: flag('--remove-cdroms', 'Take out all its CD drives'),
    ...WAIT_INPUTS,
  },
  examples: [
    'instance set web-1 --label tier=web --unlabel draft',
    'instance set web-1 --cores 2 --memory 1G',
    'instance set web-1 --add-nic lan --remove-nic default',
    'instance set web-1 --disk-size 40G --disk data=200G',
    'instance set web-1 --host local-2',
  ],
  async run(session, { ref: given, unlabel, unneeded, removeCdroms, noWait, timeoutMs, ...asked }) {
    const changes = { ...asked, cdroms: asked.cdroms ?? (removeCdroms ? [] : undefined) };
    requireAChange({ unlabel, unneeded, ...changes });
    const body = {
      ...changes,
      ...(await readGuestFiles(changes)),
      labels: editLabels(changes.labels, unlabel),
      hostLabels: editLabels(changes.hostLabels, unneeded),
    };
    async function send(): Promise<void> {
      const accepted = await session.call(routes.changeInstance, { ref: given, body });
      const instance = await awaitChanges(session, accepted, { noWait, timeoutMs });
      session.show(instance, instanceSheet);
      if (!noWait) requireApplied(instance, { ...body, nics: body.nics ?? body.addNics ?? body.removeNics });
    }
    const { removeDisks } = body;
    if (!removeDisks) return send();
    await withWayBack(
      session,
      send,
      ({ kind, name }) => kind === 'volume' && removeDisks.some((disk) => name.endsWith(`.${disk}`)),
    );
  },
});

export const rename = verb({
  name: 'rename',
  route: routes.renameInstance,
  inputs: { ref, name: argument('<name>', 'Its new name', read.parseText) },
  examples: ['instance rename web-1 www'],
  run: async (session, { ref: given, ...body }) =>
    session.show(await session.call(routes.renameInstance, { ref: given, body }), ({ name }) => [
      `${given} is now named ${name}`,
    ]),
});
