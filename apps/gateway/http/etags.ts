// `ETag` and `If-Match`, for every resource alike. The manager does the comparing, so no change can slip in between.
import type { FastifyRequest } from 'fastify';
import { HEADERS } from '#libs/contract';
import {
  type Cluster,
  DEFAULT_PROJECT,
  etagOf,
  findCharm,
  findRelation,
  findUnit,
  findUsableImage,
  isRefused,
  type Kind,
  type Precondition,
  type Refused,
  type Stamp,
  streamOf,
} from '#libs/domain';
import { projectMeantBy } from '../access/caller';
import { invalid } from './problems';
import type { RoutedRequest } from './serve';

type Address = Readonly<{ project: string; ref: string; name: string }>;
type Finder = (cluster: Cluster, address: Address, kind: Kind) => Stamp | Refused | undefined;

type Resource = Readonly<{ stream: string; entity: Stamp }>;

const ofCluster: Finder = (cluster, { ref }, kind) => cluster.all(kind).matching(ref)[0];
const ofProject: Finder = (cluster, { ref, project }, kind) => cluster.all(kind).matching(ref, project)[0];

/** A route is about the first of these that its path starts with. */
const RESOURCES: Readonly<Record<string, readonly [Kind, Finder]>> = {
  '/v1/instances/:ref': ['instance', ofProject],
  '/v1/groups/:ref': ['group', ofProject],
  '/v1/services/:ref/units/:name': [
    'unit',
    (cluster, { project, ref, name }) => findUnit(cluster, { project, service: ref, unit: name }),
  ],
  '/v1/services/:ref': ['service', ofProject],
  '/v1/relations/:ref': ['relation', (cluster, { project, ref }) => findRelation(cluster, { project, relation: ref })],
  '/v1/charms/:ref': ['charm', (cluster, { project, ref }) => findCharm(cluster, { project, charm: ref })],
  '/v1/images/:ref': ['image', (cluster, { project, ref }) => findUsableImage(cluster, { project, image: ref })],
  '/v1/volumes/:ref': ['volume', ofProject],
  '/v1/trash/:ref': ['trash', ofProject],
  '/v1/jobs/:ref': ['job', ofProject],
  '/v1/pools/:ref': ['pool', ofCluster],
  '/v1/networks/:ref': ['network', ofCluster],
  '/v1/hosts/:ref': ['host', ofCluster],
  '/v1/projects/:ref': ['project', ofCluster],
  '/v1/users/:ref': ['user', ofCluster],
  '/v1/tokens/:ref': ['token', ofCluster],
  '/v1/settings': ['cluster', ({ root }) => root],
};

const PATHS = Object.keys(RESOURCES);

function resourceOf(cluster: Cluster, request: FastifyRequest): Resource | undefined {
  const { route, params, query, caller } = request as RoutedRequest;
  const [kind, find] = RESOURCES[PATHS.find((path) => route.path.startsWith(path)) ?? ''] ?? [];
  const [project] = cluster.projects.matching(projectMeantBy(caller, query.project?.toString()) ?? DEFAULT_PROJECT);
  const address = { project: project?.name ?? '', ref: params.ref ?? '', name: params.name ?? '' };
  const entity = kind && find?.(cluster, address, kind);
  return kind && entity && !isRefused(entity) ? { stream: streamOf(kind, entity.id), entity } : undefined;
}

/** Of what a read is about to show. Taken before the view is made, it can be too old but never too new. */
export function etagShownBy(cluster: Cluster, request: FastifyRequest): string | undefined {
  const { route, query } = request as RoutedRequest;
  const showsOne = route.method === 'GET' && Object.hasOwn(RESOURCES, route.path) && query.at === undefined;
  const shown = showsOne ? resourceOf(cluster, request) : undefined;
  return shown && etagOf(cluster, shown.entity);
}

/** A proxy that compresses an answer marks its tag as weak, and the tag still names that version. */
const ETAG = /^(?:W\/)?("[!#-~]{0,64}")$/;

export function preconditionOf(cluster: Cluster, request: FastifyRequest): Precondition | undefined {
  const given = request.headers[HEADERS.ifMatch]?.split(',').map((part) => part.trim());
  if (!given) return undefined;
  const etags = given.map((part) => (part === '*' ? part : ETAG.exec(part)?.[1]));
  if (!etags.every((etag) => etag !== undefined))
    throw invalid('If-Match', 'must be an ETag as it was given, with its quotes, or *');
  return { stream: resourceOf(cluster, request)?.stream ?? null, etags };
}
