// An OVF descriptor, of version 0.9, 1 or 2.
import type { System } from '#libs/instance-fields';
import type { Found, FoundNic } from '../hardware';
import { quoted, refusalAt } from '../machine';
import { bytesOf, isNo, isYes, macOf, MIB, requireX86, systemOf, wholeNumber } from '../values';
import type { Element } from '../xml';
import { Storage } from './disks';
import { configurationOf, isOfType, type Item, itemsOf, RESOURCE, sectionsOf, unitBytesOf } from './items';
import { OVIRT_NIC_MODELS, ovirtExtras, virtualBoxExtras, vmwareExtras } from './makers';

/** Each is tried on an item's type, subtype and oVirt's `Type`. */
const DROPPED: readonly (readonly [RegExp, string])[] = [
  [/^14 /, 'the floppy drive'],
  [/^22 /, 'the parallel port'],
  [/^35 |sound/i, 'sound'],
  [/passthrough|hostdev/i, 'devices passed through from the host'],
];

/** CIM's numbers for the versions of Windows. */
const WINDOWS_IDS = /^(58|67|69|7[0-7]|103|105|11[1-7]|12[0-2])$/;

const kindOf = (item: Item): string =>
  ['ResourceType', 'ResourceSubType', 'Type'].map((name) => item.get(name) ?? '').join(' ');

function onlySystemIn(envelope: Element): Element {
  const systems = envelope.descendants().filter((element) => isOfType(element, 'VirtualSystem'));
  const [system, second] = systems;
  if (!system) throw refusalAt(envelope.place, 'it has no VirtualSystem');
  if (!second) return system;
  const names = systems.slice(0, 5).map((each) => quoted(each.attribute('id') ?? ''));
  throw refusalAt(second.place, `it holds ${systems.length} machines (${names.join(', ')}). Export each by itself`);
}

function coresOf(cpu: Item): number {
  const count = (name: string): number => wholeNumber(cpu.get(name) ?? '1', 'the number of CPUs', cpu.placeOf(name));
  if (cpu.get('num_of_sockets') === undefined) return count('VirtualQuantity');
  return count('num_of_sockets') * count('cpu_per_socket') * count('threads_per_cpu');
}

function memoryBytesOf(memory: Item): number {
  const units = memory.get('AllocationUnits') ?? memory.get('VirtualQuantityUnits');
  const unitBytes = units === undefined ? MIB : unitBytesOf(units, memory.placeOf('AllocationUnits'));
  return bytesOf(memory.get('VirtualQuantity') ?? '', unitBytes, 'the memory', memory.placeOf('VirtualQuantity'));
}

function nicOf(item: Item): FoundNic {
  const [model, address] = [item.get('ResourceSubType') ?? 'E1000', item.get('Address')];
  return {
    // oVirt has a PCI address there.
    mac: item.get('MACAddress') ?? (address && macOf(address)),
    network: item.get('Connection'),
    model: OVIRT_NIC_MODELS.get(model) ?? model,
    unplugged: isNo(item.get('AutomaticAllocation')) || isNo(item.get('Linked')),
  };
}

/** VMware's order of items is not that of the guest's NICs. */
const byPlace = (a: Item, b: Item): number => Number(a.get('AddressOnParent')) - Number(b.get('AddressOnParent')) || 0;

function systemIn(system: Element): System | undefined {
  const [section] = sectionsOf(system, 'OperatingSystemSection');
  if (!section) return undefined;
  const words = [section.attribute('osType'), section.textOf('OSType'), section.textOf('Description')];
  requireX86(words[0], section.place);
  const systems = words.map(systemOf);
  if (systems.includes('windows') || WINDOWS_IDS.test(section.attribute('id') ?? '')) return 'windows';
  return systems.includes('linux') ? 'linux' : systems.find(Boolean);
}

function notesOf(system: Element, configuration: string | undefined): string[] {
  const asked = sectionsOf(system, 'ProductSection')
    .flatMap((section) => section.all('Property'))
    .filter((property) => isYes(property.attribute('userConfigurable')))
    .map((property) => quoted(property.attribute('key') ?? ''));
  const notes: string[] = [];
  if (configuration) notes.push(`The hardware is that of the default configuration, ${quoted(configuration)}.`);
  if (asked.length > 0)
    notes.push(`The guest gets no OVF properties, such as ${asked.slice(0, 5).join(', ')}. Set it up on its screen.`);
  if (sectionsOf(system, 'EulaSection').length > 0)
    notes.push('The OVF has a licence agreement, which drover does not show.');
  return notes;
}

export function readOvf(envelope: Element): Found {
  const system = onlySystemIn(envelope);
  const [hardware] = sectionsOf(system, 'VirtualHardwareSection');
  if (!hardware) throw refusalAt(system.place, 'the VirtualSystem has no VirtualHardwareSection');
  const configuration = configurationOf(envelope);
  const items = itemsOf(hardware, configuration);
  const all = (types: readonly string[]): Item[] => items.filter((item) => item.is(types));
  const [[cpu], [memory], storage] = [all(RESOURCE.cpu), all(RESOURCE.memory), new Storage(envelope, system, items)];
  const virtualBox = virtualBoxExtras(system);
  const extras = [vmwareExtras(hardware), virtualBox, ovirtExtras(system)];
  return {
    kind: 'ovf',
    name: system.textOf('Name') ?? hardware.textOf('System/VirtualSystemIdentifier') ?? system.attribute('id'),
    uuid: extras.map(({ uuid }) => uuid).find(Boolean),
    cores: cpu && coresOf(cpu),
    memoryBytes: memory && memoryBytesOf(memory),
    os: virtualBox.os ?? systemIn(system),
    uefi: extras.some(({ uefi }) => uefi),
    secureBoot: extras.some(({ secureBoot }) => secureBoot),
    tpm: virtualBox.tpm === true || items.some((item) => /tpm/i.test(kindOf(item))),
    disks: storage.found(),
    nics: virtualBox.nics ?? all(RESOURCE.nic).sort(byPlace).map(nicOf),
    cdroms: all(RESOURCE.cdrom).map((item) => ({ file: storage.mediumOf(item) })),
    dropped: DROPPED.filter(([pattern]) => items.some((item) => pattern.test(kindOf(item)))).map(([, words]) => words),
    notes: notesOf(system, configuration),
  };
}
