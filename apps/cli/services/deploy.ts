import { routes, type ServiceView } from '#libs/contract';
import { UsageError } from '#libs/notation';
import { verb, WAIT_INPUTS } from '../core';
import { argument, option, optionalArgument, repeated } from '../core/input';
import { parseAtLeast, parsePath, parseRef, parseText } from '../core/input/values';
import { readGuestFiles, REQUEST_INPUTS } from '../instances/create';
import { settled, showStatus } from './wait';
import { CHARM_HELP, obtainCharm } from './charm';
import { to } from './selection';
import { parseSettingSource, withSettings } from './settings';

const { cores, memoryMiB, diskMiB, nics, sshKeys, userData, labels, driver, host, hostLabels, apart, storage, ha } =
  REQUEST_INPUTS;

const TEMPLATE_INPUTS = {
  image: option(
    '-i, --image <image>',
    "Image for the units (default: the image named after the charm's series, or else tiny)",
    parseRef,
  ),
  network: option('--network <network>', 'Network for the units. Same as one --nic', parseRef),
  ...{ cores, memoryMiB, diskMiB, nics, sshKeys, userData, labels, driver, host, hostLabels, apart, storage, ha },
};

export const deploy = verb({
  name: 'deploy',
  details: 'It waits until the units have started.',
  route: routes.deploy,
  inputs: {
    charm: argument('<charm>', CHARM_HELP, parsePath),
    name: optionalArgument('[name]', "Name for the service (default: the charm's name)", parseRef),
    units: option('-n, --units <n>', 'Number of units (default: 1)', parseAtLeast(0)),
    constraints: option('--constraints <text>', "What each unit needs, such as 'cpu-cores=2 mem=1G'", parseText),
    settings: repeated('--config <key=value|file>', 'A setting or a YAML file (repeatable)', parseSettingSource),
    to,
    ...TEMPLATE_INPUTS,
    ...WAIT_INPUTS,
  },
  examples: [
    'deploy ./blog',
    'deploy ./db store -n 3 --constraints mem=512M --network lan',
    'deploy blog --config title=News --config blog.yaml',
  ],
  async run(session, { charm: given, name, units, constraints, settings = [], to: instance, ...others }) {
    const { noWait, timeoutMs, network, ...flags } = others;
    if (network && flags.nics) throw new UsageError('Pass --network or --nic, and not both.');
    const template = { ...flags, ...(network && { nics: [{ network }] }), ...(await readGuestFiles(flags)) };
    const charm = await obtainCharm(session, given);
    const request = { charm: charm.id, name, units, constraints, to: instance, template };
    const send = (): Promise<ServiceView> =>
      withSettings(settings, name ?? charm.name, (config) =>
        session.call(routes.deploy, { body: { ...request, config } }),
      );
    showStatus(session, await settled(session, { noWait, timeoutMs }, send));
  },
});
