// What the standard has no place for, and each maker writes in its own way. Each function gives what it finds.
import type { Found, FoundNic } from '../hardware';
import { isNo, isYes, namesUefi, requireX86, systemOf, uuidInVmwareGuest, uuidOf } from '../values';
import type { Element } from '../xml';
import { sectionsOf } from './items';

type Extras = Partial<Pick<Found, 'uuid' | 'uefi' | 'secureBoot' | 'tpm' | 'nics' | 'os'>>;

export function vmwareExtras(hardware: Element): Extras {
  const settings = hardware.children.filter((child) => child.is('Config', 'ExtraConfig'));
  const get = (key: string): string | undefined =>
    settings.find((setting) => setting.attribute('key')?.toLowerCase() === key)?.attribute('value');
  const version = /vmx-(\d+)/.exec(hardware.textOf('System/VirtualSystemType') ?? '')?.[1];
  const uuid = get('uuid') ?? get('uuid.bios');
  return {
    uuid: uuid && uuidInVmwareGuest(uuid, version === undefined ? undefined : Number(version)),
    uefi: namesUefi(get('firmware'), hardware.place),
    secureBoot: isYes(get('bootoptions.efisecurebootenabled')) || isYes(get('uefi.secureboot.enabled')),
  };
}

const ATTACHMENTS = [
  'NAT',
  'BridgedInterface',
  'InternalNetwork',
  'HostOnlyInterface',
  'HostOnlyNetwork',
  'NATNetwork',
];

function virtualBoxNic(adapter: Element): FoundNic {
  const attachment = adapter.children.find((child) => child.is(...ATTACHMENTS));
  return {
    mac: adapter.attribute('MACAddress'),
    network: attachment?.attribute('name') ?? (attachment?.is('NAT') ? 'NAT' : undefined),
    model: adapter.attribute('type') ?? 'Am79C973',
    unplugged: isNo(adapter.attribute('cable')),
  };
}

/** Its items have no MACs, and call a virtio NIC an E1000. */
export function virtualBoxExtras(system: Element): Extras {
  const [machine, hardware] = [system.first('Machine'), system.first('Machine/Hardware')];
  if (!machine || !hardware) return {};
  requireX86(machine.attribute('OSType'), machine.place);
  const adapters = hardware.all('Network/Adapter').filter((adapter) => isYes(adapter.attribute('enabled')));
  const slotOf = (adapter: Element): number => Number(adapter.attribute('slot'));
  return {
    uuid: hardware.attribute('uuid') ?? machine.attribute('uuid'),
    os: systemOf(machine.attribute('OSType')),
    uefi: /^EFI/i.test(hardware.first('Firmware')?.attribute('type') ?? ''),
    tpm: !/^none$/i.test(hardware.first('TrustedPlatformModule')?.attribute('type') ?? 'none'),
    nics: hardware.first('Network') && adapters.sort((a, b) => slotOf(a) - slotOf(b)).map(virtualBoxNic),
  };
}

const OVIRT_FIRMWARE = { uefi: '2', secureBoot: '3' };

export function ovirtExtras(system: Element): Extras {
  const type = system.textOf('BiosType');
  return {
    // An OVA has it on the system, and an export domain on this section.
    uuid: [system, ...sectionsOf(system, 'OperatingSystemSection')]
      .map((each) => uuidOf(each.attribute('id') ?? ''))
      .find(Boolean),
    uefi: type === OVIRT_FIRMWARE.uefi || type === OVIRT_FIRMWARE.secureBoot,
    secureBoot: type === OVIRT_FIRMWARE.secureBoot,
  };
}

/** oVirt numbers its models of NIC. */
export const OVIRT_NIC_MODELS = new Map([
  ['0', 'virtio'],
  ['1', 'rtl8139'],
  ['2', 'e1000'],
  ['3', 'virtio'],
  ['6', 'e1000e'],
]);
