import { type Found, nearestMachine } from './hardware';
import { readLibvirt } from './libvirt';
import { type Machine, refusalAt, requireShort } from './machine';
import { readOvf } from './ovf/ovf';
import { isProxmox, readProxmox } from './proxmox';
import { textOf } from './text';
import { isEncryptedVmx, isVmx, readVmx } from './vmx';
import { parseXml } from './xml';

/** An OVF with licences in many languages has a few hundred KiB. */
export const MAX_DESCRIPTION_BYTES = 4 * 2 ** 20;

type Kind = Exclude<Machine['kind'], 'disks'>;

const READERS: Readonly<Record<Kind, (text: string, file: string) => Found>> = {
  ovf: (text, file) => readOvf(parseXml(text, file)),
  libvirt: (text, file) => readLibvirt(parseXml(text, file)),
  proxmox: readProxmox,
  vmx: readVmx,
};

function kindOf(text: string): Kind | undefined {
  if (!text.trimStart().startsWith('<'))
    return isVmx(text) || isEncryptedVmx(text) ? 'vmx' : isProxmox(text) ? 'proxmox' : undefined;
  const top = /<(?:[\w.-]+:)?([a-z][\w.-]*)[\s>/]/i.exec(text.replace(/<!--[^]*?(-->|$)/g, ''))?.[1];
  return top === 'Envelope' ? 'ovf' : top === 'domain' ? 'libvirt' : undefined;
}

/** Tells the kind by content. Gives `undefined` if the file is no description, and throws if it is a bad one. */
export function readDescription(file: string, bytes: Buffer): Machine | undefined {
  const text = textOf(bytes);
  const kind = kindOf(text ?? bytes.toString('latin1', 0, bytes.includes(0) ? 0 : MAX_DESCRIPTION_BYTES));
  if (!kind) return undefined;
  if (bytes.length > MAX_DESCRIPTION_BYTES)
    throw refusalAt(
      { file },
      `it is over ${MAX_DESCRIPTION_BYTES / 2 ** 20} MiB, the most that a description may have`,
    );
  if (text === undefined) throw refusalAt({ file }, 'it is neither UTF-8 nor UTF-16. Save it as UTF-8');
  if (isEncryptedVmx(text)) throw refusalAt({ file }, 'it is encrypted. Remove the encryption in VMware');
  const machine = nearestMachine(READERS[kind](text, file), { file });
  for (const { name } of machine.disks.flatMap(({ files }) => files)) requireShort(name, { file });
  return machine;
}
