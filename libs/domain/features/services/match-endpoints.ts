// Which endpoints two descriptors, `SERVICE` or `SERVICE:ENDPOINT`, stand for.
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import type { Cluster } from '../../cluster';
import { descriptorOf, type RelationSpec } from '../../entities/relation/relation';
import type { ServiceState } from '../../entities/service/service';
import { type CharmEndpoint, endpointsOf, JUJU_INFO } from '../../values/charm-metadata';
import { charmOf } from '../charms/manage';
import { findService } from './find';

export type AddRelation = Readonly<{ project: string; endpoints: readonly string[] }>;

type Candidate = Readonly<{ service: ServiceState; endpoint: CharmEndpoint }>;

const FIELD = 'endpoints';

export function relationBetween(project: string, candidates: readonly Candidate[]): RelationSpec {
  const ends = candidates.map(({ service, endpoint }) => ({
    service: service.id,
    serviceName: service.name,
    endpoint: endpoint.name,
    role: endpoint.role,
  }));
  const scope = candidates.some(({ endpoint }) => endpoint.scope === 'container') ? 'container' : 'global';
  const name = ends.map(descriptorOf).sort().join(' ');
  return { name, project, ends, interface: candidates[0]?.endpoint.interface ?? '', scope };
}

function candidatesFor(cluster: Cluster, project: string, descriptor: string): Candidate[] | Refused {
  const [, ref, name] = /^([^:]+)(?::([^:]+))?$/.exec(descriptor) ?? [];
  if (ref === undefined) return refuse('invalid', `"${descriptor}" is neither SERVICE nor SERVICE:ENDPOINT`, FIELD);
  const service = findService(cluster, { project, service: ref }, FIELD);
  if (isRefused(service)) return service;
  const all = endpointsOf(charmOf(cluster, service));
  const endpoints = all.filter((endpoint) => name === undefined || endpoint.name === name);
  if (endpoints.length > 0) return endpoints.map((endpoint) => ({ service, endpoint }));
  const names = all.map((each) => each.name).join(', ');
  return refuse('not-found', `${service.name} has no endpoint "${name ?? ''}"; it has ${names}`, FIELD);
}

const fit = ({ endpoint: a }: Candidate, { endpoint: b }: Candidate): boolean =>
  a.interface === b.interface && a.role !== b.role && a.role !== 'peer' && b.role !== 'peer';

const hasContainer = (pair: readonly Candidate[]): boolean =>
  pair.every(({ endpoint }) => endpoint.scope === 'global') || pair.some(({ service }) => service.subordinate);

const describe = (candidates: readonly Candidate[]): string => {
  const declared = candidates.filter(({ endpoint }) => endpoint !== JUJU_INFO || candidates.length === 1);
  const verbs = { provider: 'provides', requirer: 'requires', peer: 'has peers by' };
  return declared
    .map(({ service, endpoint }) => `${service.name}:${endpoint.name} ${verbs[endpoint.role]} ${endpoint.interface}`)
    .join(', ');
};

export function matchEndpoints(cluster: Cluster, { project, endpoints }: AddRelation): RelationSpec | Refused {
  const [a = '', b = ''] = endpoints;
  const lefts = candidatesFor(cluster, project, a);
  if (isRefused(lefts)) return lefts;
  const rights = candidatesFor(cluster, project, b);
  if (isRefused(rights)) return rights;
  const none = (why: string): Refused => refuse('invalid', `no endpoints of ${a} and ${b} match: ${why}`, FIELD);
  if (lefts[0]?.service === rights[0]?.service) return none("a service's own units are related as peers");

  const fitting = lefts.flatMap((left) => rights.filter((right) => fit(left, right)).map((right) => [left, right]));
  if (fitting.length === 0) return none(`${describe(lefts)}; ${describe(rights)}`);
  const possible = fitting.filter(hasContainer);
  const declared = possible.filter((pair) => pair.every(({ endpoint }) => endpoint !== JUJU_INFO));
  const pairs = declared.length > 0 ? declared : possible;
  const [relation, ...others] = pairs.map((pair) => relationBetween(project, pair));
  if (!relation) return none('a relation with container scope needs a subordinate service');
  if (others.length === 0) return relation;
  const choices = [relation, ...others].map(({ ends }) => `"${ends.map(descriptorOf).join(' ')}"`).sort();
  return refuse('conflict', `${a} and ${b} is ambiguous; name one of ${choices.join(', ')}`, FIELD);
}
