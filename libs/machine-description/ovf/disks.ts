// An OVF's disks. An item names a `Disk`, which names a `File`, which names what lies beside the OVF.
import { unescape } from 'node:querystring';
import type { FoundDisk } from '../hardware';
import { bounded, type FileReference, type Place, quoted, refusalAt, requireShort } from '../machine';
import { bytesOf, isYes, wholeNumber } from '../values';
import type { Element } from '../xml';
import { type Item, RESOURCE, sectionsOf, unitBytesOf } from './items';

const MAX_PARENTS = 32;
const REFERENCES = ['id', 'href', 'diskId', 'fileRef', 'parentRef'];

const lastPart = (reference: string): string => reference.slice(reference.lastIndexOf('/') + 1);

export class Storage {
  private readonly disks: readonly Element[];
  private readonly files: readonly Element[];

  constructor(
    envelope: Element,
    private readonly system: Element,
    private readonly items: readonly Item[],
  ) {
    const disks = sectionsOf(envelope, 'DiskSection').flatMap((section) => section.all('Disk'));
    this.disks = bounded(disks, 'disks', envelope.place);
    this.files = bounded(envelope.all('References/File'), 'files', envelope.place);
    for (const element of [...this.disks, ...this.files])
      for (const name of REFERENCES) requireShort(element.attribute(name), element.place);
    for (const item of items)
      for (const name of ['InstanceID', 'Parent', 'HostResource']) requireShort(item.get(name), item.placeOf(name));
  }

  /** In the order of their controllers and places. A `Disk` that no item names follows, unless it is a parent. */
  found(): FoundDisk[] {
    const attached = this.inOrder(this.items.filter((item) => item.is(RESOURCE.disk) && item.get('HostResource')));
    const named = new Set([
      ...this.items.map((item) => lastPart(item.get('HostResource') ?? '')),
      ...this.disks.map((disk) => lastPart(disk.attribute('parentRef') ?? '')),
    ]);
    const loose = this.disks.filter((disk) => !named.has(lastPart(disk.attribute('diskId') ?? '')));
    return [
      ...attached.map((item) => this.attachedBy(item)),
      ...loose.map((disk) => this.described(disk, disk.attribute('diskId') ?? 'disk', undefined)),
    ];
  }

  /** What a CD drive holds. */
  mediumOf(item: Item): string | undefined {
    const id = lastPart(item.get('HostResource') ?? '');
    return this.findFile(this.findDisk(id)?.attribute('fileRef') ?? id)?.attribute('href');
  }

  private controllerOf(item: Item): Item | undefined {
    const parent = item.get('Parent');
    return parent ? this.items.find((each) => each.get('InstanceID') === parent && !each.is(RESOURCE.disk)) : undefined;
  }

  private inOrder(attached: readonly Item[]): Item[] {
    const controllers = attached.map((item) => this.controllerOf(item));
    const types = controllers.map((controller) => controller?.get('ResourceType'));
    return attached
      .map((item, index) => ({
        item,
        type: types.indexOf(types[index]),
        address: Number(controllers[index]?.get('Address')) || 0,
        controller: controllers.indexOf(controllers[index]),
        unit: Number(item.get('AddressOnParent')) || 0,
      }))
      .sort((a, b) => a.type - b.type || a.address - b.address || a.controller - b.controller || a.unit - b.unit)
      .map(({ item }) => item);
  }

  private attachedBy(item: Item): FoundDisk {
    const [resource, place] = [item.get('HostResource') ?? '', item.placeOf('HostResource')];
    const disk = this.findDisk(lastPart(resource));
    const [controller, bootRank] = [this.controllerOf(item), this.bootRankOf(item)];
    const label = item.name ?? lastPart(resource);
    if (disk) {
      const described = this.described(disk, label, controller);
      return { ...described, bootRank: bootRank ?? described.bootRank };
    }
    if (!/\/file\//.test(resource)) throw refusalAt(place, `${quoted(resource)} is not in the DiskSection`);
    return { label, files: [this.file(lastPart(resource), place)], bus: busOf(controller), bootRank };
  }

  /** VMware lists sections in boot order, and oVirt numbers its items from 1. */
  private bootRankOf(item: Item): number | undefined {
    const listed = this.system.all('BootOrderSection').map((section) => section.attribute('instanceId'));
    const index = listed.indexOf(item.get('InstanceID') ?? '');
    return index >= 0 ? index : Number(item.get('BootOrder')) || undefined;
  }

  private described(disk: Element, label: string, controller: Item | undefined): FoundDisk {
    const [files, sizeBytes] = [this.filesOf(disk, 0), this.capacityOf(disk)];
    if (files.length === 0 && sizeBytes === undefined)
      throw refusalAt(disk.place, 'the Disk has neither a file nor a capacity');
    const bus = disk.attribute('disk-interface') ?? busOf(controller);
    return { label, files, sizeBytes, bus, bootRank: isYes(disk.attribute('boot')) ? 1 : undefined };
  }

  private filesOf(disk: Element, depth: number): FileReference[] {
    const [fileRef, parentRef] = [disk.attribute('fileRef'), disk.attribute('parentRef')];
    const format = disk.attribute('volume-format') ?? disk.attribute('format') ?? '';
    const own = fileRef ? [{ ...this.file(fileRef, disk.place), raw: /\braw\b|wiki\/Byte/i.test(format) }] : [];
    if (!parentRef) return own;
    const parent = this.findDisk(lastPart(parentRef));
    if (!parent) throw refusalAt(disk.place, `the parent ${quoted(parentRef)} is not in the DiskSection`);
    if (depth >= MAX_PARENTS) throw refusalAt(disk.place, `the Disk has over ${MAX_PARENTS} parents, or is its own`);
    return [...own, ...this.filesOf(parent, depth + 1)];
  }

  /** It may be given as `${KEY}`, for the value of a property. */
  private capacityOf(disk: Element): number | undefined {
    const capacity = disk.attribute('capacity');
    if (capacity === undefined || capacity === '0') return undefined;
    const key = /^\$\{(.*)\}$/.exec(capacity)?.[1];
    const properties = sectionsOf(this.system, 'ProductSection').flatMap((section) => section.all('Property'));
    const value = key && properties.find((property) => property.attribute('key') === key)?.attribute('value');
    const unitBytes = unitBytesOf(disk.attribute('capacityAllocationUnits') ?? 'byte', disk.place);
    return bytesOf(value ?? capacity, unitBytes, 'the capacity', disk.place);
  }

  private findDisk(id: string): Element | undefined {
    return only(this.disks.filter((disk) => id && lastPart(disk.attribute('diskId') ?? '') === id));
  }

  /** oVirt refers to a file by its `href`. */
  private findFile(id: string): Element | undefined {
    const having = (key: string): Element[] => this.files.filter((file) => file.attribute(key) === id);
    return only(having('id')) ?? having('href')[0];
  }

  /** `ovf:compression` is not needed: a file shows by itself how it is packed. */
  private file(id: string, place: Place): FileReference {
    const file = this.findFile(id);
    const [href, size] = [file?.attribute('href'), file?.attribute('size')];
    if (!file || !href) throw refusalAt(place, `the file ${quoted(id)} is not in the References, or has no href`);
    // An href is a URL, but not every maker escapes it.
    const reference = { name: href, ...(unescape(href) === href ? {} : { aliases: [unescape(href)] }) };
    if (file.attribute('chunkSize') === undefined) return reference;
    return { ...reference, chunks: { totalBytes: size ? wholeNumber(size, 'the size', file.place) : undefined } };
  }
}

function only([first, second]: readonly Element[]): Element | undefined {
  if (first && second) throw refusalAt(second.place, `it has the same id as the one on line ${first.place.line}`);
  return first;
}

function busOf(controller: Item | undefined): string {
  if (controller?.is(RESOURCE.ide)) return 'ide';
  const subtype = controller?.get('ResourceSubType') ?? '';
  if (/virtio.?scsi/i.test(subtype) || (/virtio/i.test(subtype) && controller?.is(RESOURCE.scsi))) return 'virtio-scsi';
  if (/nvme/i.test(subtype)) return 'nvme';
  if (/^VirtualSCSI$/i.test(subtype)) return 'pvscsi';
  return subtype || (controller?.is(RESOURCE.scsi) ? 'lsilogic' : 'sata');
}
