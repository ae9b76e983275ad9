import { routes, type ServiceView } from '#libs/contract';
import { AdvisedFailure, noun, projectListVerb, showVerb, type Verb, verb, WAIT_INPUTS } from '../core';
import { flag, optionalArgument, rest } from '../core/input';
import { parsePath, parseText } from '../core/input/values';
import { CHARM_HELP, obtainCharm } from './charm';
import { config } from './config';
import { debugHooks } from './debug-hooks';
import { force, ref } from './selection';
import { addUnits, removeUnits, resolved } from './unit';
import { serviceSheet, serviceTable, statusLine } from './views';
import { applyAndWait, follow, latest, NOTHING, settled, showStatus } from './wait';
import type { Goal } from './wait-status';

const list = projectListVerb({
  route: routes.listServices,
  example: 'service list',
  view: serviceTable,
  none: 'No services. Try `drover deploy CHARM`.',
});

const show = showVerb({ route: routes.getService, ref, example: 'service show blog', view: serviceSheet });

const constraints = verb({
  name: 'constraints',
  summary: "Show or set the constraints for a service's new units",
  route: routes.changeService,
  inputs: {
    ref,
    constraints: rest('[key=value...]', "New constraints, such as mem=1G. Use '' to clear them", parseText),
  },
  examples: ['service constraints blog cpu-cores=2 mem=1G', 'service constraints blog'],
  async run(session, { ref: given, constraints: words }) {
    const service = await (words.length === 0
      ? session.call(routes.getService, { ref: given })
      : session.call(routes.changeService, { ref: given, body: { constraints: words.join(' ') } }));
    session.show(service, () => (service.constraints ? [service.constraints] : []));
  },
});

const upgrade = verb({
  name: 'upgrade',
  route: routes.upgradeService,
  inputs: {
    ref,
    charm: optionalArgument('[charm]', `${CHARM_HELP} (default: its newest revision)`, parsePath),
    force: flag('-f, --force', 'Also upgrade units that are in error, without their upgrade-charm hook'),
    ...WAIT_INPUTS,
  },
  examples: ['service upgrade blog ./blog', 'service upgrade blog --force'],
  async run(session, { ref: given, charm: source, force: isForced, ...waitOptions }) {
    const was = await session.call(routes.getService, { ref: given });
    const charm = source && (await obtainCharm(session, source)).id;
    const send = (): Promise<ServiceView> =>
      session.call(routes.upgradeService, { ref: was.id, body: { charm, force: isForced } });
    const service = await settled(session, waitOptions, send, { isForced });
    if (service.charm === was.charm) session.terminal.note(`${was.name} already had ${was.charm ?? 'that charm'}.`);
    showStatus(session, service);
  },
});

const wait = verb({
  name: 'wait',
  summary: 'Wait until a service and its related services settle',
  route: routes.getService,
  inputs: { ref, timeoutMs: WAIT_INPUTS.timeoutMs },
  examples: ['service wait blog --timeout 10m'],
  async run(session, { ref: given, timeoutMs }) {
    const service = await session.call(routes.getService, { ref: given });
    const goal = { services: [service.name], gone: service.removing ? [service.id] : [] };
    const now = await follow(session, NOTHING, goal, timeoutMs);
    const rested = latest(now.services, service);
    if (service.removing) session.show(service, () => [`${service.name} is removed`]);
    else if (rested.trouble) throw new AdvisedFailure(rested.trouble.detail, rested.trouble.advice);
    else showStatus(session, rested);
  },
});

const remove = verb({
  name: 'remove',
  aliases: ['rm', 'delete', 'destroy'],
  route: routes.removeService,
  inputs: { ref, force, ...WAIT_INPUTS },
  examples: ['service remove blog', 'service remove blog --force'],
  async run(session, { ref: given, force: isForced, ...waitOptions }) {
    const send = (): Promise<ServiceView> =>
      session.call(routes.removeService, { ref: given, query: { force: isForced } });
    const goalOf = ({ id, name }: ServiceView): Goal => ({ services: [name], gone: [id], isForced });
    const { answer } = await applyAndWait(session, waitOptions, send, goalOf);
    session.show(answer, () => [waitOptions.noWait ? statusLine(answer) : `${answer.name} is removed`]);
  },
});

const verbs = [list, show, config, constraints, upgrade, wait, remove];

export const service = noun('service', 'Configure, upgrade and remove services', verbs);

const renamed = (name: string, original: Verb): Verb => ({
  ...original,
  name,
  aliases: [],
  examples: original.examples.map((example) => example.replace(/^\S+ \S+/, name)),
});

export const JUJU_VERBS: readonly Verb[] = [
  renamed('config', config),
  renamed('add-unit', addUnits),
  renamed('remove-unit', removeUnits),
  renamed('upgrade-charm', upgrade),
  renamed('resolved', resolved),
  renamed('debug-hooks', debugHooks),
];
