// The sections of an OVF, and the items of its virtual hardware.
import { bounded, type Place, quoted, refusalAt } from '../machine';
import { isYes, powerOf } from '../values';
import type { Element } from '../xml';

/** CIM's numbers for what an item is. */
export const RESOURCE = {
  cpu: ['3'],
  memory: ['4'],
  ide: ['5'],
  scsi: ['6'],
  nic: ['10'],
  cdrom: ['15', '16'],
  disk: ['17', '19', '31'],
} as const;

/** OVF 0.9 and oVirt write `<Section xsi:type="ovf:DiskSection_Type">` for `<DiskSection>`. */
export const isOfType = (element: Element, name: string): boolean =>
  element.is(name) || element.attribute('type')?.replace(/^.*:/, '') === `${name}_Type`;

export const sectionsOf = (parent: Element, name: string): Element[] =>
  parent.children.filter((child) => isOfType(child, name));

/** One device. A configuration may add elements to it, and the later ones count. */
export class Item {
  constructor(private readonly elements: readonly [Element, ...Element[]]) {}

  get(name: string): string | undefined {
    return this.elements.map((element) => element.textOf(name)).findLast(Boolean);
  }

  placeOf(name: string): Place {
    return (this.elements.map((element) => element.first(name)).findLast(Boolean) ?? this.elements[0]).place;
  }

  is(types: readonly string[]): boolean {
    return types.includes(this.get('ResourceType') ?? '');
  }

  get name(): string | undefined {
    return this.get('ElementName') ?? this.get('Caption');
  }
}

/** The one that is marked as the default, or else the first. */
export function configurationOf(envelope: Element): string | undefined {
  const offered = sectionsOf(envelope, 'DeploymentOptionSection').flatMap((section) => section.all('Configuration'));
  return (offered.find((each) => isYes(each.attribute('default'))) ?? offered[0])?.attribute('id');
}

export function itemsOf(hardware: Element, configuration: string | undefined): Item[] {
  const byId = new Map<string, [Element, ...Element[]]>();
  hardware.children.forEach((element, index) => {
    const applies =
      element
        .attribute('configuration')
        ?.split(/\s+/)
        .includes(configuration ?? '') ?? true;
    const isRange = /^(min|max)$/.test(element.attribute('bound') ?? '');
    if (!element.is('Item', 'StorageItem', 'EthernetPortItem') || !applies || isRange) return;
    // Files written by hand repeat an id for different devices.
    const id = `${element.textOf('ResourceType')} ${element.textOf('InstanceID') ?? `#${index}`}`;
    const earlier = byId.get(id);
    if (earlier && element.attribute('configuration')) earlier.push(element);
    else byId.set(earlier ? `#${index}` : id, [element]);
  });
  return bounded([...byId.values()], 'items of hardware', hardware.place).map((elements) => new Item(elements));
}

/** Reads `byte * 2^20` as the standard has it, and `MegaBytes` or `MB` as makers do. */
export function unitBytesOf(units: string, place: Place): number {
  const [unit = '', ...factors] = units.replace(/\s/g, '').split('*');
  const isKnown = /^(bytes?|[kmgt]i?b|(kilo|kibi|mega|mebi|giga|gibi|tera|tebi)bytes?)$/i.test(unit);
  if (!isKnown || !factors.every((factor) => /^\d+(\^\d+)?$/.test(factor)))
    throw refusalAt(place, `${quoted(units)} is not a unit of size, such as "byte * 2^20"`);
  return factors
    .map((factor) => factor.split('^').map(Number))
    .reduce((bytes, [base = 1, power = 1]) => bytes * base ** power, 1024 ** powerOf(unit.charAt(0)));
}
