import type { ReactNode } from 'react';
import { type BeginImportRequest, routes } from '#libs/contract';
import { parseSizeMiB } from '#libs/notation';
import { useList } from '../live/reads';
import { ChoiceField, Form, TextField, type Values } from '../parts/form';
import { PoolField } from '../volumes/fields';

const AS_READ = 'As the files say';

type Wishes = Omit<BeginImportRequest, 'files'>;

function wishesIn(values: Values): Wishes {
  const network = values.text('networks');
  return {
    ...{ name: values.text('name'), pool: values.text('pool'), host: values.text('host') },
    ...{ cores: values.number('cores'), memoryMiB: values.parsed('memoryMiB', parseSizeMiB) },
    networks: network === undefined ? undefined : { '*': network },
    firmware: (['bios', 'uefi'] as const).find((each) => each === values.text('firmware')),
    os: (['linux', 'windows', 'other'] as const).find((each) => each === values.text('os')),
  };
}

export const FilesField = ({ hint }: Readonly<{ hint: string }>): ReactNode => (
  <TextField name="files" label="Files" hint={hint} type="file" multiple required />
);

const Choice = (
  props: Readonly<{ name: string; label: string; blank: string; among: readonly string[] }>,
): ReactNode => (
  <ChoiceField name={props.name} label={props.label}>
    <option value="">{props.blank}</option>
    {props.among.map((choice) => (
      <option key={choice}>{choice}</option>
    ))}
  </ChoiceField>
);

type Props = Readonly<{ project: string; begin: (files: readonly File[], wishes: Wishes) => Promise<unknown> }>;

export function ImportForm({ project, begin }: Props): ReactNode {
  const networks = (useList(routes.listNetworks).data ?? []).filter(
    ({ projects }) => projects?.includes(project) ?? true,
  );
  return (
    <div className="card sheet">
      <Form submit="Import" send={(values) => begin(values.files('files'), wishesIn(values))}>
        <div className="fields">
          <FilesField hint="An OVA, or an OVF, libvirt or Proxmox file with its disks, or just disks" />
          <TextField name="name" label="Name" hint="Blank for the name in the files" />
          <PoolField name="pool" label="Pool" blank="local" />
          <TextField name="host" label="Host" hint="Blank for any" />
          <Choice
            name="networks"
            label="Network"
            blank="By name, or default"
            among={networks.map(({ name }) => name)}
          />
          <Choice name="os" label="System" blank={AS_READ} among={['linux', 'windows', 'other']} />
          <Choice name="firmware" label="Firmware" blank={AS_READ} among={['bios', 'uefi']} />
          <TextField name="cores" label="Cores" hint="Blank for what it had" type="number" min={1} />
          <TextField name="memoryMiB" label="Memory" hint="Such as 4G. Blank for what it had" />
        </div>
      </Form>
    </div>
  );
}
