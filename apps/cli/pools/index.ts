import { routes } from '#libs/contract';
import { parsePair } from '#libs/notation';
import { deleted, deleteVerb, noun, verb } from '../core';
import { argument, commaList, mapped, option, pairs, requireAChange, toggle } from '../core/input';
import { parseChoice, parseRatio, parseRef, parseText } from '../core/input/values';
import { at, listAt, markPast } from '../events/at';
import { volumeStatusLine } from '../volumes/views';
import { poolSheet, poolSheetWithHosts, poolTable, unownedTable } from './views';

const ref = argument('<pool>', "The pool's name or id", parseRef);

const CHANGE_INPUTS = {
  hosts: mapped(
    commaList('--host <host>', "A host that has the pool, or '*' for all, which is the default (repeatable)", parseRef),
    (names) => (names?.includes('*') ? null : names),
  ),
  overcommit: option(
    '--overcommit <ratio>',
    'Promise volumes up to this many times its capacity (default: 1)',
    parseRatio,
  ),
};

const create = verb({
  name: 'create',
  route: routes.createPool,
  inputs: {
    name: argument('<name>', 'Name for the pool', parseText),
    kind: option(
      '--kind <kind>',
      'Use dir for files in a folder, or rbd for Ceph (default: dir)',
      parseChoice(['dir', 'rbd']),
    ),
    options: pairs(
      '-o, --option <key=value>',
      'Where it is: path for dir; pool, conf and user for rbd (repeatable)',
      parsePair,
    ),
    shared: toggle('--shared', 'Its hosts all see the same folder. An rbd pool is always shared'),
    ...CHANGE_INPUTS,
  },
  examples: [
    'pool create nvme --option path=/srv/nvme --host local-1 --host local-2',
    'pool create nas --option path=/mnt/nas --shared --overcommit 2',
    'pool create fast --kind rbd --option pool=vms --option conf=/etc/ceph/ceph.conf',
  ],
  async run(session, body) {
    const created = await session.call(routes.createPool, { body });
    session.show(created, poolSheet);
    session.remark(`See whether each host can use it with \`drover pool show ${created.name}\`.`);
  },
});

const list = verb({
  name: 'list',
  route: routes.listPools,
  inputs: { at },
  examples: ['pool list'],
  async run(session, query) {
    const all = await listAt(query.at, (page) => session.call(routes.listPools, { query: page }));
    markPast(session, all);
    await session.showList(all, poolTable, 'No pools.');
  },
});

const show = verb({
  name: 'show',
  summary: 'Show a pool, and its space on each host',
  route: routes.getPool,
  inputs: { ref, at },
  examples: ['pool show local'],
  async run(session, { ref: given, ...query }) {
    const found = await session.call(routes.getPool, { ref: given, query });
    markPast(session, found);
    session.show(found, poolSheetWithHosts);
  },
});

const set = verb({
  name: 'set',
  details: '--host replaces the list of its hosts.',
  route: routes.changePool,
  inputs: { ref, ...CHANGE_INPUTS },
  examples: ['pool set local --overcommit 3', "pool set nvme --host '*'"],
  async run(session, { ref: given, ...body }) {
    requireAChange(body);
    session.show(await session.call(routes.changePool, { ref: given, body }), poolSheet);
  },
});

const remove = deleteVerb({ route: routes.deletePool, ref, example: 'pool delete nvme', view: deleted });

const unowned = verb({
  name: 'unowned',
  route: routes.listUnownedDisks,
  inputs: { ref },
  examples: ['pool unowned local'],
  async run(session, target) {
    const found = await session.call(routes.listUnownedDisks, target);
    await session.showList(found, unownedTable, 'No unowned disk was found.');
    if (found.unanswered.length > 0)
      session.remark(`The list may lack some, since there was no answer from ${found.unanswered.join(', ')}.`);
  },
});

const adopt = verb({
  name: 'adopt',
  route: routes.adoptDisk,
  inputs: {
    ref,
    disk: argument('<disk>', "The disk's id, from `drover pool unowned`", parseRef),
    name: argument('<name>', 'Name for the volume', parseText),
    host: option('--host <host>', 'Take it from this host, if several have a disk with that id', parseRef),
  },
  examples: ['pool adopt local DISK rescued'],
  run: async (session, { ref: given, ...body }) =>
    session.show(await session.call(routes.adoptDisk, { ref: given, body }), (volume) => [volumeStatusLine(volume)]),
});

export const pool = noun('pool', 'Define where disks are kept', [create, list, show, set, remove, unowned, adopt]);
