import type { Cluster } from '../cluster';
import { accept, type Context, type Decision, isRefused, refuse, type Refused, theOne } from '../decision';
import { findHost } from '../host/find';
import type { Settings } from '../root/settings';
import { MAX_NAME_LENGTH } from '../text';
import { created, UNPLACED } from './events';
import type { Forward, InstanceSpec } from './instance';

export const MAX_COUNT = 10_000;

/** Each instance's event repeats the request, so this bounds what one command can add to the log. */
const MAX_TOTAL_BYTES = 32 * 1024 * 1024;

export type InstanceRequest = Partial<Omit<InstanceSpec, 'imageDigest' | 'forwards'>> &
  Readonly<{
    name: string;
    count?: number;
    userData?: string;
    forwards?: readonly (Partial<Forward> & Pick<Forward, 'guestPort'>)[];
  }>;

export type CreateInstances = Readonly<{ project: string; request: InstanceRequest }>;

export function createInstances(cluster: Cluster, command: CreateInstances, { actor, newId }: Context): Decision {
  const { project, request } = command;
  const spec = resolveSpec(cluster, command);
  if (isRefused(spec)) return spec;
  const { name: base, count, userData } = request;
  const names = count === undefined ? [base] : Array.from({ length: count }, (_, index) => `${base}-${index + 1}`);
  const refusal = checkSpec(spec, cluster.settings) ?? checkTotal(request) ?? checkNames(cluster, project, names);
  if (refusal) return refusal;
  const facts = names.map((name) =>
    created({ id: newId(), project, user: actor, spec: { ...spec, name }, ...UNPLACED }, { userData }),
  );
  return accept(
    facts,
    facts.map(({ stream }) => stream),
  );
}

export const withDefaults = (request: InstanceRequest): InstanceSpec => ({
  name: request.name,
  cores: request.cores ?? 1,
  memoryMiB: request.memoryMiB ?? 256,
  driver: request.driver ?? 'qemu',
  image: null,
  imageDigest: null,
  priority: request.priority ?? 0,
  ha: request.ha ?? false,
  autostart: request.autostart ?? true,
  retryBroken: request.retryBroken ?? true,
  protected: request.protected ?? false,
  anyCpu: request.anyCpu ?? false,
  role: request.role ?? 'vm',
  host: null,
  hostLabels: request.hostLabels ?? {},
  apart: request.apart ?? null,
  labels: request.labels ?? {},
  storage: request.storage ?? (request.ha ? 'shared' : 'local'),
  forwards: (request.forwards ?? []).map(({ guestPort, hostPort, protocol = 'tcp' }) => ({
    guestPort,
    hostPort: hostPort === 0 ? null : (hostPort ?? null),
    protocol,
  })),
  hints: Object.fromEntries(Object.entries(request.hints ?? {}).filter(([key]) => !key.startsWith('__'))),
});

/** Fills in the defaults, and looks up the image and the host that the request names. */
function resolveSpec(cluster: Cluster, { project, request }: CreateInstances): InstanceSpec | Refused {
  const spec = withDefaults(request);
  if (!request.image && spec.driver !== 'sim') return refuse('invalid', 'is needed unless driver is sim', 'image');
  const image = request.image
    ? theOne(cluster.images.matching(request.image, project), 'image', request.image, 'image')
    : null;
  if (image && isRefused(image)) return image;
  const hostRef = request.host ?? spec.hints.targetHost;
  const host = hostRef ? findHost(cluster, String(hostRef), request.host ? 'host' : 'hints.targetHost') : null;
  if (host && isRefused(host)) return host;
  return { ...spec, image: image?.name ?? null, imageDigest: image?.digest ?? null, host: host?.name ?? null };
}

/** The rules for whichever fields are given. */
export function checkSpec(spec: Partial<InstanceSpec>, { maxCores, maxMemoryMiB }: Settings): Refused | null {
  const { cores = 0, memoryMiB = 0, forwards = [] } = spec;
  if (cores > maxCores) return refuse('invalid', `${cores} is more than the maxCores setting, ${maxCores}`, 'cores');
  if (memoryMiB > maxMemoryMiB) {
    return refuse('invalid', `${memoryMiB} is more than the maxMemoryMiB setting, ${maxMemoryMiB}`, 'memoryMiB');
  }
  if (spec.ha && spec.storage !== 'shared') return refuse('invalid', 'needs shared storage', 'ha');
  const ports = forwards.flatMap(({ hostPort, protocol }) => (hostPort === null ? [] : `${hostPort}/${protocol}`));
  const repeated = ports.find((port, index) => ports.indexOf(port) !== index);
  return repeated ? refuse('invalid', `the host port ${repeated} is given twice`, 'forwards') : null;
}

function checkTotal(request: InstanceRequest): Refused | null {
  const { count = 1 } = request;
  if (count === 1) return null;
  const most = Math.floor(MAX_TOTAL_BYTES / JSON.stringify(request).length);
  return count > most ? refuse('too-large', `a request of this size can make at most ${most} at once`, 'count') : null;
}

function checkNames(cluster: Cluster, project: string, names: readonly string[]): Refused | null {
  for (const name of names) {
    if (name.length > MAX_NAME_LENGTH) {
      return refuse('invalid', `"${name}" would be longer than ${MAX_NAME_LENGTH} characters`, 'name');
    }
    if (!cluster.settings.allowDuplicateNames && cluster.instances.named(name, project).length > 0) {
      return refuse('name-taken', `the project ${project} already has an instance named "${name}"`, 'name');
    }
  }
  return null;
}
