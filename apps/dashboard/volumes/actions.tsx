import type { ReactNode } from 'react';
import { routes, type VolumeView } from '#libs/contract';
import { parseSizeMiB, sizeOf } from '#libs/notation';
import { useList } from '../live/reads';
import { Action } from '../parts/action';
import { ChoiceField, FlagField, TextField, type Values } from '../parts/form';
import { volumePath } from '../parts/links';
import { addressOf, useScope } from '../shell/scope';
import { purging, TrashTerms } from '../trash/terms';
import { PoolField } from './fields';

type Props = Readonly<{ volume: VolumeView }>;

function ImageField({ project }: Readonly<{ project: string }>): ReactNode {
  const images = useList(routes.listImages, { project, shared: true }).data ?? [];
  return (
    <ChoiceField name="image" label="Image">
      <option value="">None: it starts blank</option>
      {images
        .filter(({ format }) => format !== 'iso')
        .map(({ id, name }) => (
          <option key={id} value={id}>
            {name}
          </option>
        ))}
    </ChoiceField>
  );
}

const nameIn = (values: Values): Readonly<{ name: string }> => ({ name: values.text('name') ?? '' });

const sizeIn = (values: Values): Readonly<{ sizeMiB?: number }> => ({
  sizeMiB: values.parsed('sizeMiB', parseSizeMiB),
});

export function CreateVolume(): ReactNode {
  const { project = 'default' } = useScope();
  return (
    <Action
      route={routes.createVolume}
      label="Create volume"
      look="primary"
      question={`Create a volume in the project ${project}`}
      request={(values) => ({
        query: { project },
        body: { ...nameIn(values), ...sizeIn(values), pool: values.text('pool'), image: values.text('image') },
      })}
    >
      <TextField name="name" label="Name" required />
      <TextField name="sizeMiB" label="Size" hint="Such as 10G. With an image, blank for the least" />
      <PoolField name="pool" label="Pool" blank="local" except="local" />
      <ImageField project={project} />
    </Action>
  );
}

const Attach = ({ volume }: Props): ReactNode => (
  <Action
    route={routes.attachVolume}
    label="Attach"
    look="primary"
    question={`Attach ${volume.name}`}
    request={(values) => ({
      ...addressOf(volume),
      body: { instance: values.text('instance') ?? '', shortName: values.text('shortName') },
    })}
  >
    <TextField name="instance" label="Instance" hint="Its name. It may be running" required />
    <TextField name="shortName" label="Name in the guest" hint="Under /dev/disk/by-id. Blank for the volume's own" />
  </Action>
);

const Detach = ({ volume }: Props): ReactNode => (
  <Action
    route={routes.detachVolume}
    label="Detach"
    question={`Detach ${volume.name} from ${volume.instance ?? ''}?`}
    effect="Unmount it in the guest first. Its data is kept."
    request={() => addressOf(volume)}
  />
);

const Grow = ({ volume }: Props): ReactNode => (
  <Action
    route={routes.changeVolume}
    label="Grow"
    question={`Grow ${volume.name}`}
    effect="It cannot shrink again. Grow its file system in the guest afterwards."
    request={(values) => ({ ...addressOf(volume), body: sizeIn(values) })}
  >
    <TextField name="sizeMiB" label="Size" hint={`It has ${sizeOf(volume) ?? 'an unknown size'} now`} required />
  </Action>
);

const Move = ({ volume }: Props): ReactNode => (
  <Action
    route={routes.moveVolume}
    label="Move"
    question={`Move ${volume.name}`}
    effect="A job copies it. Its guest may go on running."
    request={(values) => ({ ...addressOf(volume), body: { pool: values.text('pool'), host: values.text('host') } })}
  >
    <PoolField name="pool" label="To pool" blank={`Stay in ${volume.pool}`} except={volume.pool} />
    <TextField name="host" label="To host" hint="Only for a pool that is not shared" />
  </Action>
);

const Change = ({ volume }: Props): ReactNode => (
  <Action
    route={routes.changeVolume}
    label="Change"
    question={`Change ${volume.name}`}
    request={(values) => ({
      ...addressOf(volume),
      body: values.onlyTouched({ ...nameIn(values), keep: values.flag('keep'), protected: values.flag('protected') }),
    })}
  >
    <TextField name="name" label="Name" hint="Its name in the guest stays" defaultValue={volume.name} required />
    <FlagField name="keep" label="Keep" hint="Outlives its instance" defaultChecked={volume.keep} />
    <FlagField
      name="protected"
      label="Protected"
      hint="Refuses to be destroyed or reverted"
      defaultChecked={volume.protected}
    />
  </Action>
);

/** These stay on the page while a job has the volume, since a dialog that waits for that job must show its outcome. */
export const VolumeActions = ({ volume }: Props): ReactNode => (
  <>
    {volume.instance === null ? <Attach volume={volume} /> : volume.shortName !== 'root' && <Detach volume={volume} />}
    <Grow volume={volume} />
    <Move volume={volume} />
    <Action
      route={routes.copyVolume}
      label="Copy"
      question={`Copy ${volume.name}`}
      request={(values) => ({ ...addressOf(volume), body: nameIn(values) })}
      leavesFor={volumePath}
    >
      <TextField name="name" label="Name of the copy" required />
    </Action>
    <Change volume={volume} />
    {volume.instance === null && (
      <Action
        route={routes.destroyVolume}
        label="Destroy"
        look="destructive"
        question={`Destroy ${volume.name}?`}
        request={(values) => purging(addressOf(volume), values)}
        leavesFor="/volumes"
      >
        <TrashTerms what="its data" />
      </Action>
    )}
  </>
);
