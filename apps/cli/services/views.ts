import type {
  CharmView,
  HookRecordView,
  OptionView,
  RelationDetail,
  RelationView,
  ServiceView,
  UnitView,
} from '#libs/contract';
import {
  age,
  aside,
  bytes,
  keyValues,
  marks,
  moment,
  serviceCondition,
  toned,
  unitCondition,
  workloadCondition,
} from '#libs/notation';
import { align, type Line, sheet, table } from '../core/output';

export function linesOf(text: string): string[] {
  const plain = text.replace(/\r?\n$/, '').replaceAll('\t', '    ');
  return text === '' ? [] : plain.split(/\r?\n/);
}

const below = (lines: readonly Line[], count: number): Line[] => (count > 0 ? ['', ...lines] : []);

function countOf({ units }: ServiceView): string {
  const started = units.filter(({ state }) => state === 'started').length;
  return `${started} of ${units.length} started`;
}

export const statusLine = (service: ServiceView): Line => [
  `${service.name} is `,
  serviceCondition(service),
  `${aside(service.charm ?? '')}: ${countOf(service)}`,
];

const UNIT_COLUMNS = {
  STATE: unitCondition,
  WORKLOAD: workloadCondition,
  INSTANCE: ({ instance }: UnitView) => instance,
  ADDRESS: ({ privateAddress }: UnitView) => privateAddress,
  PORTS: ({ ports }: UnitView) => ports.join(', '),
  'REACHABLE AT': ({ reachableAt }: UnitView) => reachableAt.join(', '),
  MESSAGE: ({ trouble, reason, workload }: UnitView) => trouble?.detail ?? reason ?? workload?.message,
};

export const flatUnitTable = table<UnitView>({ UNIT: ({ name }) => name, ...UNIT_COLUMNS });

/** A subordinate goes under its principal, if that is listed. */
export function unitTable(units: readonly UnitView[]): Line[] {
  const names = new Set(units.map(({ name }) => name));
  const principalOf = ({ container }: UnitView): string =>
    container !== null && names.has(container) ? container : '';
  const under = new Map<string, UnitView[]>(['', ...names].map((name) => [name, []]));
  for (const unit of units) under.get(principalOf(unit))?.push(unit);
  const ordered = (under.get('') ?? []).flatMap((unit) => [unit, ...(under.get(unit.name) ?? [])]);
  return table<UnitView>({ UNIT: (unit) => (principalOf(unit) && '  ') + unit.name, ...UNIT_COLUMNS })(ordered);
}

export const unitSheet = (unit: UnitView): Line[] =>
  sheet({
    Name: unit.name,
    State: unitCondition(unit),
    Reason: unit.trouble?.detail ?? unit.reason,
    'What to do': unit.trouble?.advice,
    Workload: workloadCondition(unit),
    Message: unit.workload?.message,
    Version: unit.applicationVersion,
    Charm: unit.charm,
    Instance: unit.instance,
    Principal: unit.container,
    Constraints: unit.constraints,
    'Private address': unit.privateAddress,
    'Public address': unit.publicAddress,
    Ports: unit.ports.join(', '),
    'Reachable at': { lines: unit.reachableAt },
    Hook: unit.hook && `${unit.hook.name}, id ${unit.hook.id}${aside(marks({ held: unit.hook.held }))}`,
    Debugged: unit.debug && `by ${unit.debug.user}: ${unit.debug.hooks.join(', ')}`,
    Id: unit.id,
  });

export const logLines = (records: readonly HookRecordView[]): Line[] =>
  records.flatMap(({ at, hook, remote, error, output }) => [
    [`${at} `, toned('strong', hook), aside(remote ?? ''), error === null ? '' : toned('bad', ` failed: ${error}`)],
    ...linesOf(output).map((line) => `  ${line}`),
  ]);

export const serviceTable = table<ServiceView>({
  SERVICE: ({ name }) => name,
  STATE: serviceCondition,
  UNITS: countOf,
  CHARM: ({ charm }) => charm,
  VERSION: ({ units }) => units.find(({ applicationVersion }) => applicationVersion)?.applicationVersion,
  NOTES: ({ exposed, subordinate }) => marks({ exposed, subordinate }),
});

export const serviceSheet = (service: ServiceView): Line[] => [
  ...sheet({
    Name: service.name,
    State: serviceCondition(service),
    Trouble: service.trouble?.detail,
    'What to do': service.trouble?.advice,
    Charm: service.charm,
    Notes: marks({ exposed: service.exposed, subordinate: service.subordinate }),
    Constraints: service.constraints,
    Template: keyValues(service.template),
    Project: service.project,
    Created: moment(service.createdAt),
    Id: service.id,
  }),
  ...below(unitTable(service.units), service.units.length),
];

/** As JSON, which shows each value's type, and reads back as a settings file. */
export const settingLines = (config: ServiceView['config']): Line[] =>
  Object.entries(config).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);

export const relationTable = table<RelationView>({
  RELATION: ({ number }) => number,
  ENDPOINTS: ({ endpoints }) => endpoints.join(' '),
  INTERFACE: (relation) => relation.interface,
  NOTES: ({ endpoints, scope, removing }) =>
    marks({ peers: endpoints.length === 1, container: scope === 'container', 'being removed': removing }),
});

export function relationSheet(relation: RelationDetail): Line[] {
  const settings = Object.entries(relation.settings).flatMap(([unit, own]) =>
    settingLines(own).map((line, at) => [at === 0 ? toned('strong', unit) : '', line]),
  );
  return [
    ...sheet({
      Number: relation.number,
      Endpoints: relation.endpoints.join(' '),
      Interface: relation.interface,
      Scope: relation.scope,
      State: relation.removing ? toned('busy', 'being removed') : null,
      Id: relation.id,
    }),
    ...below(align(settings), settings.length),
  ];
}

export const charmTable = table<CharmView>({
  CHARM: ({ id }) => id,
  SIZE: ({ sizeBytes }) => bytes(sizeBytes),
  AGE: ({ createdAt }) => age(createdAt),
  SUMMARY: ({ summary }) => summary.trim(),
});

const endpointTable = table<CharmView['endpoints'][number]>({
  ENDPOINT: ({ name }) => name,
  ROLE: ({ role }) => role,
  INTERFACE: (endpoint) => endpoint.interface,
  SCOPE: ({ scope }) => scope,
});

const optionTable = table<readonly [string, OptionView]>({
  OPTION: ([name]) => name,
  TYPE: ([, { type }]) => type,
  DEFAULT: ([, option]) => (option.default === null ? null : JSON.stringify(option.default)),
  DESCRIPTION: ([, { description }]) => linesOf(description).join(' '),
});

export function charmSheet(charm: CharmView): Line[] {
  const options = Object.entries(charm.options);
  return [
    ...sheet({
      Charm: charm.id + aside(marks({ subordinate: charm.subordinate })),
      Summary: charm.summary.trim(),
      Description: { lines: linesOf(charm.description) },
      Size: bytes(charm.sizeBytes),
      Uploaded: moment(charm.createdAt),
    }),
    ...below(endpointTable(charm.endpoints), charm.endpoints.length),
    ...below(optionTable(options), options.length),
  ];
}
