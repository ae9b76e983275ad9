import { isRefused, refuse, type Refused } from '../../basics/refusal';
import { accept, type Cluster, type ClusterFact, type Context, type Decision } from '../../cluster';
import type { Charm } from '../../entities/charm/charm';
import { CHARM_NAME_RULE, isCharmName } from '../../entities/charm/url';
import { NEW_SERVICE, serviceFact, type ServiceState } from '../../entities/service/service';
import { added } from '../../entities/unit/unit';
import { changeSettings, type OptionChanges } from '../../values/charm-options';
import { checkConstraints, mergeConstraints } from '../../values/constraints';
import type { Template } from '../../values/instance-spec';
import { findCharm } from '../charms/manage';
import { findUsableImage } from '../images/manage';
import { findService, type ServiceRef, unlessRemoving } from './find';
import { peerRelations } from './relations';
import { UnitPlacement } from './units/placement';

export type DeployRequest = Readonly<{
  name?: string;
  charm: string;
  units?: number;
  constraints?: string;
  config?: OptionChanges;
  template?: Template;
  to?: string;
}>;

export type DeployService = Readonly<{ project: string; request: DeployRequest }>;

export type AddUnits = ServiceRef & Readonly<{ count?: number; to?: string }>;

export const MAX_UNITS_AT_ONCE = 1000;

/** Leaves room for a unit's number in the name of its instance. */
const MAX_SERVICE_NAME_LENGTH = 48;

const DEFAULT_IMAGE = 'tiny';

const NO_UNITS_OF_ITS_OWN = 'is subordinate, and gets a unit beside each unit that it is related to';

export function deployService(cluster: Cluster, { project, request }: DeployService, context: Context): Decision {
  const charm = findCharm(cluster, { project, charm: request.charm }, 'charm');
  if (isRefused(charm)) return charm;
  const { name = charm.name, units: count = charm.subordinate ? 0 : 1, to } = request;
  const constraints =
    checkName(cluster, project, name) ??
    checkSubordinate(charm, request) ??
    checkConstraints(request.constraints ?? '');
  if (isRefused(constraints)) return constraints;
  const config = changeSettings(charm.options, {}, request.config ?? {});
  if (isRefused(config)) return config;

  const { userData, ...template } = withImage(cluster, charm, request.template ?? {});
  const { id, subordinate, url } = charm;
  const status = { ...NEW_SERVICE, charm: id, subordinate, constraints: constraints.text, template };
  const secrets = { ...config, ...(userData !== undefined && { userData }) };
  const service = { id: context.newId(), name, project, user: context.actor, secrets, ...status };
  const units = charm.subordinate ? [] : newUnits(cluster, service, { count, to }, context);
  if (isRefused(units)) return units;
  const details = { charm: url, constraints: constraints.text };
  const deployed = serviceFact('service.deployed', service, { ...status, nextUnit: count }, details);
  const peers = peerRelations(cluster, service, charm, context);
  return accept([{ ...deployed, private: secrets }, ...peers, ...units], [deployed.stream]);
}

/** It answers with the units. */
export function addUnits(cluster: Cluster, command: AddUnits, context: Context): Decision {
  const service = findService(cluster, command);
  if (isRefused(service)) return service;
  if (service.subordinate) return refuse('conflict', `${service.name} ${NO_UNITS_OF_ITS_OWN}`);
  const { count = 1, to } = command;
  const facts = unlessRemoving(service) ?? newUnits(cluster, service, { count, to }, context);
  if (isRefused(facts)) return facts;
  const units = facts.flatMap(({ type, stream }) => (type === 'unit.added' ? stream : []));
  return accept([serviceFact('service.grew', service, { nextUnit: service.nextUnit + count }), ...facts], units);
}

export const constraintsFor = ({ projects }: Cluster, { project, constraints }: ServiceState): string =>
  mergeConstraints(projects.named(project)[0]?.constraints ?? '', constraints);

function newUnits(
  cluster: Cluster,
  service: ServiceState,
  { count, to }: Readonly<{ count: number; to: string | undefined }>,
  context: Context,
): ClusterFact[] | Refused {
  if (to !== undefined && count !== 1)
    return refuse('invalid', 'names the instance of one unit, so add them one by one', 'to');
  const constraints = constraintsFor(cluster, service);
  const numbers = Array.from({ length: count }, (_, index) => service.nextUnit + index);
  const placement = new UnitPlacement(cluster, service, constraints);
  const found = to === undefined ? placement.make(numbers, context) : placement.named(to, 'to');
  if (isRefused(found)) return found;
  const units = numbers.map((number, index) =>
    added(context.newId(), service, { number, constraints, instance: found.instances[index] ?? null, container: null }),
  );
  return [...found.facts, ...units];
}

function checkName(cluster: Cluster, project: string, name: string): Refused | null {
  if (name.length > MAX_SERVICE_NAME_LENGTH || !isCharmName(name))
    return refuse('invalid', `must be at most ${MAX_SERVICE_NAME_LENGTH} ${CHARM_NAME_RULE}`, 'name');
  const [rival] = cluster.services.named(name, project);
  if (!rival) return null;
  const note = rival.goal === 'kept' ? '' : ', which is being removed';
  return refuse('name-taken', `there is already a service "${name}"${note}`, 'name');
}

function checkSubordinate({ name, subordinate }: Charm, request: DeployRequest): Refused | null {
  const field = subordinate && (['units', 'to', 'constraints'] as const).find((each) => request[each]);
  return field ? refuse('invalid', `${name} ${NO_UNITS_OF_ITS_OWN}`, field) : null;
}

/** Without one, the image is that which is named for one of the charm's series. */
function withImage(cluster: Cluster, { series, project }: Charm, template: Template): Template {
  if (template.image || template.cdroms?.length || template.driver === 'sim') return template;
  const image = series.find((name) => !isRefused(findUsableImage(cluster, { project, image: name })));
  return { ...template, image: image ?? DEFAULT_IMAGE };
}
