import { type CreateVolumeRequest, routes, VOLUME_STATES, type VolumeView } from '#libs/contract';
import { parseSizeMiB, UsageError } from '#libs/notation';
import { allProjects, noun, verb } from '../core';
import { argument, type Input, option, toggle } from '../core/input';
import { parseChoice, parseInteger, parseRef, parseText } from '../core/input/values';
import { withProjects } from '../core/output';
import { at, listAt, markPast } from '../events/at';
import { volumeWhy } from '../events/why';
import { importVolume } from '../imports';
import { agreedId, PURGE_INPUTS } from '../trash/consent';
import { withWayBack } from '../trash/way-back';
import { volumeSheet, volumeStatusLine, volumeTableAt } from './views';
import { attach, copy, detach, move, ref, set } from './work';

const create = verb({
  name: 'create',
  summary: 'Create a disk that outlives any instance',
  route: routes.createVolume,
  inputs: {
    name: argument('<name>', 'Name for the volume', parseText),
    sizeMiB: option('-s, --size <size>', "Its size, such as 10G (default: its image's)", parseSizeMiB),
    pool: option('--pool <pool>', 'Pool to keep it in (default: local)', parseRef),
    image: option('-i, --image <image>', 'Image to start from. Without one it is blank', parseRef),
    protected: toggle('--protected', 'Refuse to destroy or revert it'),
    count: option('-n, --count <n>', 'Create NAME-1 to NAME-N. If one is refused, none is created', parseInteger),
  } satisfies Record<keyof CreateVolumeRequest, Input<unknown>>,
  examples: ['volume create data --size 10G', 'volume create tools --image toolbox --pool shared'],
  async run(session, body) {
    if (body.sizeMiB === undefined && body.image === undefined) throw new UsageError('--size or --image is needed.');
    const created = await session.call(routes.createVolume, { body });
    session.show(created, () => ('items' in created ? created.items : [created]).map(volumeStatusLine));
  },
});

const list = verb({
  name: 'list',
  summary: 'List volumes',
  route: routes.listVolumes,
  inputs: {
    state: option('--state <state>', 'Show only this state, such as available', parseChoice(VOLUME_STATES)),
    pool: option('--pool <pool>', 'Show only volumes in this pool', parseRef),
    host: option('--host <host>', 'Show only volumes on this host', parseRef),
    instance: option('--instance <instance>', 'Show only the volumes of this instance', parseRef),
    allProjects,
    at,
  },
  examples: ['volume list', 'volume list --state available', 'volume list --host local-1 --all-projects'],
  async run(session, query) {
    const filtered = Object.values(query).some(Boolean);
    const none = filtered ? 'No volume matches.' : 'No volumes. Try `drover volume create data --size 10G`.';
    const all = await listAt(query.at, (page) => session.call(routes.listVolumes, { query: { ...query, ...page } }));
    await session.showList(all, withProjects(volumeTableAt(markPast(session, all)), query.allProjects), none);
  },
});

const show = verb({
  name: 'show',
  route: routes.getVolume,
  inputs: { ref, at },
  examples: ['volume show data', 'volume show web-1.root --at yesterday'],
  async run(session, { ref: given, ...query }) {
    const found = await session.call(routes.getVolume, { ref: given, query });
    markPast(session, found);
    session.show(found, volumeSheet);
  },
});

const destroy = verb({
  name: 'destroy',
  route: routes.destroyVolume,
  inputs: { ref, ...PURGE_INPUTS },
  examples: ['volume destroy data', 'volume destroy data --purge --yes'],
  async run(session, { ref: given, purge, yes }) {
    const find = (): Promise<VolumeView> => session.call(routes.getVolume, { ref: given });
    const target = purge && !yes ? await agreedId(find, ({ name }) => `Destroy the volume ${name} for good?`) : given;
    async function send(): Promise<VolumeView> {
      const volume = await session.call(routes.destroyVolume, { ref: target, query: purge ? { purge } : {} });
      session.show(volume, () => [volumeStatusLine(volume)]);
      return volume;
    }
    await withWayBack(session, send, ({ kind, name }, volume) => kind === 'volume' && name === volume.name);
  },
});

export const volume = noun('volume', 'Create, attach and move disks', [
  ...[create, list, show, volumeWhy, set],
  ...[attach, detach, copy, move, importVolume, destroy],
]);
