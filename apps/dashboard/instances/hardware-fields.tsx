// The fields of a guest's virtual hardware. For a new instance they start blank, which leaves each to its system and image.
import type { ReactNode } from 'react';
import type { InstanceTemplate, InstanceView } from '#libs/contract';
import { BOOT_DEVICES, DISK_BUSES, FIRMWARES, NIC_MODELS, SYSTEMS } from '#libs/instance-fields';
import { parseSizeMiB } from '#libs/notation';
import { ChoiceField, TextField, type Values } from '../parts/form';
import { sizeText } from './fields';

type Props = Readonly<{ of?: InstanceView }>;

const SWITCH = ['on', 'off'] as const;

const WORDS: Readonly<Partial<Record<string, string>>> = {
  ...{ linux: 'Linux', windows: 'Windows', other: 'Other', bios: 'BIOS', uefi: 'UEFI' },
  ...{ scsi: 'SCSI', sata: 'SATA', on: 'On', off: 'Off' },
  ...{ 'disk,cdrom': 'Disk, then CD', 'cdrom,disk': 'CD, then disk' },
};

type OneOfProps = Readonly<{ name: string; label: string; hint?: string; choices: readonly string[]; value?: string }>;

function OneOf({ choices, value, ...field }: OneOfProps): ReactNode {
  return (
    <ChoiceField {...field} defaultValue={value}>
      {[...new Set([...(value === undefined ? [''] : []), ...choices, value ?? ''])].map((choice) => (
        <option key={choice} value={choice}>
          {choice === '' ? 'Default' : (WORDS[choice] ?? choice)}
        </option>
      ))}
    </ChoiceField>
  );
}

const switchOf = (isOn: boolean | undefined): string | undefined =>
  isOn === undefined ? undefined : SWITCH[isOn ? 0 : 1];

export const SystemField = ({ of }: Props): ReactNode => (
  <OneOf name="os" label="System" hint="Picks hardware that it has drivers for" choices={SYSTEMS} value={of?.os} />
);

export function HardwareFields({ of }: Props): ReactNode {
  const growth = 'How far it can grow while it runs';
  return (
    <>
      <OneOf name="firmware" label="Firmware" choices={FIRMWARES} value={of?.firmware} />
      <OneOf
        name="secureBoot"
        label="Secure Boot"
        hint="Needs UEFI"
        choices={SWITCH}
        value={switchOf(of?.secureBoot)}
      />
      <OneOf name="tpm" label="TPM" hint="Needs UEFI" choices={SWITCH} value={switchOf(of?.tpm)} />
      <OneOf name="diskBus" label="Disk bus" choices={DISK_BUSES} value={of?.diskBus} />
      <OneOf name="nicModel" label="NIC model" choices={NIC_MODELS} value={of?.nicModel} />
      <OneOf name="bootOrder" label="Boot order" choices={['disk,cdrom', 'cdrom,disk']} value={of?.bootOrder.join()} />
      <TextField name="maxCores" label="Most cores" type="number" hint={growth} defaultValue={of?.maxCores ?? ''} />
      <TextField
        name="maxMemoryMiB"
        label="Most memory"
        hint={growth}
        defaultValue={of?.maxMemoryMiB ? sizeText(of.maxMemoryMiB) : ''}
      />
    </>
  );
}

export function hardwareIn(values: Values): InstanceTemplate {
  const isOn = (name: string): boolean | undefined => values.parsed(name, (text) => text === 'on');
  return {
    os: values.choice('os', SYSTEMS),
    firmware: values.choice('firmware', FIRMWARES),
    secureBoot: isOn('secureBoot'),
    tpm: isOn('tpm'),
    diskBus: values.choice('diskBus', DISK_BUSES),
    nicModel: values.choice('nicModel', NIC_MODELS),
    bootOrder: values.list('bootOrder', (text) => BOOT_DEVICES.filter((device) => device === text), /,/)?.flat(),
    maxCores: values.number('maxCores') ?? null,
    maxMemoryMiB: values.parsed('maxMemoryMiB', parseSizeMiB) ?? null,
  };
}
