// The fields that creating an instance and changing one have in common.
import { type ReactNode, useState } from 'react';
import { type ChangeInstanceRequest, type InstanceTemplate, type InstanceView, routes } from '#libs/contract';
import { DEFAULT_SPEC } from '#libs/instance-fields';
import { parsePair, parseSizeMiB } from '#libs/notation';
import { useList } from '../live/reads';
import { ChoiceField, FlagField, LinesField, TextField, type Values } from '../parts/form';

type Props = Readonly<{ of?: InstanceView }>;

export const sizeText = (sizeMiB: number): string => (sizeMiB % 1024 === 0 ? `${sizeMiB / 1024}G` : `${sizeMiB}M`);

export function SizeFields({ of }: Props): ReactNode {
  return (
    <>
      <TextField name="cores" label="Cores" type="number" placeholder="Default" defaultValue={of?.cores} />
      <TextField
        name="memoryMiB"
        label="Memory"
        hint="Such as 512M or 2G"
        placeholder="Default"
        defaultValue={of && sizeText(of.memoryMiB)}
      />
      <TextField
        name="diskMiB"
        label="Disk"
        hint={of ? 'Once made, it only grows' : 'Such as 20G, or blank for the least'}
        defaultValue={of?.diskMiB ? sizeText(of.diskMiB) : ''}
      />
    </>
  );
}

export const sizeIn = (values: Values): InstanceTemplate => ({
  cores: values.number('cores'),
  memoryMiB: values.parsed('memoryMiB', parseSizeMiB),
  diskMiB: values.parsed('diskMiB', parseSizeMiB),
});

export const HostField = ({ of }: Props): ReactNode => (
  <TextField name="host" label="Host" hint="Pins it there. Blank for any" defaultValue={of?.pinnedHost ?? ''} />
);

type NetworkProps = Readonly<{ name: string; label: string; project: string; blank: string }>;

export function NetworkField({ project, blank, ...field }: NetworkProps): ReactNode {
  const networks = useList(routes.listNetworks).data ?? [];
  const offered = networks.filter(({ name, projects }) => name !== blank && (projects?.includes(project) ?? true));
  return (
    <ChoiceField {...field}>
      <option value="">{blank}</option>
      {offered.map(({ name }) => (
        <option key={name}>{name}</option>
      ))}
    </ChoiceField>
  );
}

/** Whether a label would be read back from its line as it is. */
const fitsLine = ([key, value]: readonly [string, string]): boolean =>
  !key.includes('=') && /^\S(.*\S)?$/.test(`${key}=${value}`);

function LabelsField({ of }: Props): ReactNode {
  // What is edited is what was there when the form opened, whatever others set meanwhile.
  const [labels] = useState(Object.entries(of?.labels ?? {}));
  const lines = labels.filter(fitsLine).map((pair) => pair.join('='));
  const hint = `One KEY=VALUE a line${labels.every(fitsLine) ? '' : '. Labels that fit no line are kept'}`;
  return (
    <>
      <LinesField name="labels" label="Labels" hint={hint} defaultValue={lines.join('\n')} />
      <input type="hidden" name="labelsBefore" value={lines.join('\n')} />
    </>
  );
}

const labelsIn = (values: Values, name: string): Map<string, string> => new Map(values.list(name, parsePair, /\n/));

/** As a merge patch, which names only the lines that were changed. */
function labelEditsIn(values: Values): ChangeInstanceRequest['labels'] {
  const [before, after] = [labelsIn(values, 'labelsBefore'), labelsIn(values, 'labels')];
  const changed = [...before.keys(), ...after.keys()].filter((key) => before.get(key) !== after.get(key));
  return Object.fromEntries(changed.map((key) => [key, after.get(key) ?? null]));
}

export function SettingFields({ of }: Props): ReactNode {
  const { priority, ha, autostart } = of ?? DEFAULT_SPEC;
  return (
    <>
      <LabelsField of={of} />
      <TextField
        name="priority"
        label="Priority"
        type="number"
        hint="Higher is placed sooner"
        defaultValue={priority}
      />
      <FlagField
        name="ha"
        label="Highly available"
        hint="Starts again elsewhere if its host dies"
        defaultChecked={ha}
      />
      <FlagField name="autostart" label="Autostart" hint="Starts again after a crash" defaultChecked={autostart} />
      <FlagField
        name="protected"
        label="Protected"
        hint="Refuses to be destroyed or reverted"
        defaultChecked={of?.protected}
      />
    </>
  );
}

export const settingsIn = (values: Values): InstanceTemplate => ({
  labels: Object.fromEntries(labelsIn(values, 'labels')),
  priority: values.number('priority'),
  ha: values.flag('ha'),
  autostart: values.flag('autostart'),
  protected: values.flag('protected'),
});

export const changesIn = (values: Values): ChangeInstanceRequest => ({
  ...sizeIn(values),
  ...settingsIn(values),
  labels: labelEditsIn(values),
  host: values.text('host') ?? null,
});
