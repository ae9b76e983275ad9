import assert from 'node:assert';
import { type Fact, firstStamp, type Logged, nextStamp, type Stamp, streamOf } from '../../basics/entity';
import type { EntityKind } from '../../basics/kind';
import { Registry } from '../../basics/registry';
import type { OptionSettings } from '../../values/charm-options';
import type { Template } from '../../values/instance-spec';

export type ServiceStatus = Readonly<{
  /** The id of the charm that its units are to have. */
  charm: string;
  subordinate: boolean;
  /** Units in error take that charm too. */
  forcesUpgrade: boolean;
  constraints: string;
  exposed: boolean;
  template: Omit<Template, 'userData'>;
  /** The number of the next unit. */
  nextUnit: number;
  /** It rises with each change of its settings. */
  configVersion: number;
  /** An `abandoned` one is removed with no more hooks. */
  goal: 'kept' | 'removed' | 'abandoned';
}>;

/** `erased` is seen only in the past, once those settings are no longer in the log. */
export type ServiceSecrets = Readonly<{ settings: OptionSettings; userData?: string; erased?: true }>;

/** A service as a decider knows it, which may be before it is in the log. */
export type ServiceState = ServiceStatus &
  Readonly<{ id: string; name: string; project: string; user: string; secrets: ServiceSecrets }>;

export type Service = Stamp & ServiceState & Readonly<{ removed: boolean }>;

const SERVICE_EVENTS = {
  'service.deployed': 'A service was deployed',
  'service.configured': 'Its settings changed',
  'service.constrained': 'Its constraints changed',
  'service.exposed': "Its units' opened ports can be reached from outside",
  'service.unexposed': 'They cannot',
  'service.upgraded': 'Its units are to have another charm',
  'service.grew': 'Units were added',
  'service.removing': 'Its relations and units are to be removed',
  'service.removed': 'They all have been',
} as const;

/** `options` has the names of those that changed, and never their values. */
type EventDetails = Readonly<{ charm?: string; options?: readonly string[]; constraints?: string }>;

export type ServiceFact = Fact<
  keyof typeof SERVICE_EVENTS,
  Pick<ServiceState, 'name' | 'project' | 'user'> & EventDetails & Readonly<{ status: Partial<ServiceStatus> }>,
  Partial<ServiceSecrets>
>;

const serviceStream = ({ id }: Pick<Service, 'id'>): string => streamOf('service', id);

export function serviceFact(
  type: ServiceFact['type'],
  service: ServiceState,
  status: Partial<ServiceStatus> = {},
  details: EventDetails = {},
): ServiceFact {
  const { name, project, user } = service;
  return { type, stream: serviceStream(service), data: { name, project, user, ...details, status } };
}

/** How a service begins. Its opening event stores every field, so a change here alters none that is in the log. */
export const NEW_SERVICE: ServiceStatus = {
  charm: '',
  subordinate: false,
  forcesUpgrade: false,
  constraints: '',
  exposed: false,
  template: {},
  nextUnit: 0,
  configVersion: 0,
  goal: 'kept',
};

function secretsAfter({ erased, ...before }: ServiceSecrets, { private: given }: ServiceFact): ServiceSecrets {
  return { ...before, ...given, ...(!given?.settings && { settings: {}, erased: true }) };
}

function evolveService(service: Service | undefined, event: ServiceFact & Logged): Service {
  const { name, project, user, status } = event.data;
  assert(service ?? event.type === 'service.deployed', `${event.stream}: ${event.type} came before service.deployed`);
  const before = service ?? { ...firstStamp(event), ...NEW_SERVICE, name, project, user, secrets: { settings: {} } };
  const configures = event.type === 'service.deployed' || event.type === 'service.configured';
  const secrets = configures ? secretsAfter(before.secrets, event) : before.secrets;
  return { ...before, ...status, secrets, ...nextStamp(event), removed: event.type === 'service.removed' };
}

export const SERVICE_KIND: EntityKind<Service, ServiceFact> = {
  events: SERVICE_EVENTS,
  evolve: evolveService,
  newRegistry: () => new Registry((service) => service),
};
