// What a machine that was found becomes, given what was asked for and what the cluster has.
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import { listNames, MAX_NAME_LENGTH } from '../../basics/text';
import type { Cluster } from '../../cluster';
import { DEFAULT_NETWORK, isGivenTo, type Network } from '../../entities/network/network';
import { identityOf } from '../../values/identity';
import type { FoundMachine, FoundNic, ImportedHardware, ImportPlan, ImportWork } from '../../values/import';
import { ROOT_DISK } from '../../values/instance-spec';
import { checkFirmware, machineDefaults } from '../../values/machine-defaults';
import { findNetwork } from '../networks/manage';

export type Importing = Readonly<{ project: string; wishes: ImportWork['wishes']; machine: FoundMachine }>;

const MAX_NICS = 8;

/** The default of a new instance is too little for most systems that were installed elsewhere. */
const USUAL_MEMORY_MIB = 1024;

const ANY_NETWORK = '*';

/** Such as `Windows-10-x64`, of "Windows 10 (x64)". Undefined if nothing of it can be in a name. */
export function nameFrom(given: string | undefined): string | undefined {
  const plain = (given ?? '').normalize('NFKD').replace(/\p{M}/gu, '');
  const parts = plain.slice(0, MAX_NAME_LENGTH).split('.');
  const labels = parts.map((part) => (part.match(/[a-z0-9]+/gi) ?? []).join('-'));
  return labels.filter(Boolean).join('.') || undefined;
}

function hardwareOf({ wishes, machine }: Importing): ImportedHardware {
  const os = wishes.os ?? machine.os;
  // Plain disks do not say what their guest had, so a system that is named knows better which drivers it has.
  const devices: Partial<ImportedHardware> = machine.kind === 'disks' && os !== 'linux' && wishes.os ? {} : machine;
  const firmware = wishes.firmware ?? (wishes.secureBoot || wishes.tpm ? 'uefi' : (machine.firmware ?? 'bios'));
  const usual = machineDefaults({ os, firmware });
  return {
    os: usual.os,
    firmware,
    cores: wishes.cores ?? machine.cores ?? usual.cores,
    memoryMiB: wishes.memoryMiB ?? machine.memoryMiB ?? Math.max(usual.memoryMiB, USUAL_MEMORY_MIB),
    secureBoot: wishes.secureBoot ?? (firmware === 'uefi' && machine.secureBoot === true),
    tpm: wishes.tpm ?? (firmware === 'uefi' && machine.tpm === true),
    diskBus: wishes.diskBus ?? devices.diskBus ?? usual.diskBus,
    nicModel: wishes.nicModel ?? devices.nicModel ?? usual.nicModel,
  };
}

/** One that the project has been given, with that name or on that bridge, and with the same VLAN. */
function networkLike({ networks }: Cluster, project: string, { network, vlan }: FoundNic): Network | undefined {
  const given = [...networks.values()].filter((each) => isGivenTo(each, project) && each.vlan === (vlan ?? null));
  return given.find(({ name }) => name === network) ?? given.find(({ bridge }) => bridge === network);
}

type Wiring = Pick<ImportPlan, 'nics' | 'notes'>;

function wiringOf(cluster: Cluster, { project, wishes, machine }: Importing, isCopy: boolean): Wiring | Refused {
  const asked = new Map(Object.entries(wishes.networks ?? {}));
  const found = machine.kind === 'disks' ? [{}] : machine.nics.slice(0, MAX_NICS);
  const names = [...new Set(machine.nics.flatMap(({ network }) => network ?? []))];
  const stray = [...asked.keys()].find((name) => name !== ANY_NETWORK && !names.includes(name));
  if (stray !== undefined)
    return refuse(
      'invalid',
      `it has no NIC on "${stray}". Its networks are: ${listNames(names) || 'none'}`,
      'networks',
    );
  const nics: Wiring['nics'][number][] = [];
  const notes = machine.nics.length > MAX_NICS ? [`Only its first ${MAX_NICS} NICs are kept.`] : [];
  for (const [index, nic] of found.entries()) {
    const { mac, network: from }: FoundNic = nic;
    const chosen = asked.get(from ?? ANY_NETWORK) ?? asked.get(ANY_NETWORK) ?? networkLike(cluster, project, nic)?.name;
    const network = findNetwork(cluster, chosen ?? DEFAULT_NETWORK, 'networks');
    if (isRefused(network)) return network;
    if (chosen === undefined && from !== undefined)
      notes.push(`NIC ${index + 1} was on "${from}", and is now on the network ${network.name}.`);
    if (network.cidr !== null && network.kind === 'bridge')
      notes.push(`NIC ${index + 1} gets an address of ${network.name}. Set that address in the guest.`);
    const isTaken = mac !== undefined && (cluster.instances.hasMac(mac) || nics.some((each) => each.mac === mac));
    if (isTaken && !isCopy) notes.push(`Another NIC has the MAC ${mac}, so NIC ${index + 1} gets a new one.`);
    nics.push({ network: network.name, mac: isTaken || isCopy ? null : (mac ?? null) });
  }
  return { nics, notes };
}

function sizeNotes({ wishes, machine }: Importing, { cores, memoryMiB }: ImportedHardware): string[] {
  const unsaid = [
    (wishes.cores ?? machine.cores) === undefined ? `${cores} ${cores === 1 ? 'core' : 'cores'}` : [],
    (wishes.memoryMiB ?? machine.memoryMiB) === undefined ? `${memoryMiB} MiB of memory` : [],
  ].flat();
  return unsaid.length === 0 ? [] : [`The files do not give its size, so it gets ${unsaid.join(' and ')}.`];
}

/** If an instance has its UUID, that is the same machine, and this is a clone: it gets a new UUID and new MACs. */
export function planImport(cluster: Cluster, importing: Importing): ImportPlan | Refused {
  const { wishes, machine } = importing;
  const name = wishes.name ?? nameFrom(machine.name);
  if (name === undefined) return refuse('invalid', 'is needed, since the files give none', 'name');
  const disks = machine.disks.map(({ label, sizeMiB }, index) => ({
    ...{ name: index === 0 ? ROOT_DISK : `disk${index}`, from: label, sizeMiB },
  }));
  const { pool } = wishes;
  if (wishes.volume) {
    if (disks.length > 1) return refuse('invalid', `the files hold ${disks.length} disks, and a volume is one`);
    return { name, pool, uuid: null, hardware: null, nics: [], disks, notes: [] };
  }
  const hardware = hardwareOf(importing);
  const { uuid = null } = machine;
  const isCopy = uuid !== null && [...cluster.instances.values()].some((each) => identityOf(each).uuid === uuid);
  const wiring = checkFirmware(hardware) ?? wiringOf(cluster, importing, isCopy);
  if (isRefused(wiring)) return wiring;
  const copied = isCopy ? [`An instance has the UUID ${uuid} already, so this one gets a new UUID and new MACs.`] : [];
  const notes = [...machine.notes, ...copied, ...wiring.notes, ...sizeNotes(importing, hardware)];
  return { name, pool, uuid: isCopy ? null : uuid, hardware, nics: wiring.nics, disks, notes };
}
