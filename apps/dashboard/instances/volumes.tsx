import type { ReactNode } from 'react';
import { type InstanceView, routes } from '#libs/contract';
import { JobsAbout } from '../jobs/job-table';
import { useList } from '../live/reads';
import { Action } from '../parts/action';
import { ChoiceField, TextField } from '../parts/form';
import { Empty, Loaded, Section } from '../parts/page';
import { useScope } from '../shell/scope';
import { VolumeTable } from '../volumes/volume-table';

type Props = Readonly<{ instance: InstanceView }>;

function FreeVolumeField({ project }: Readonly<{ project: string }>): ReactNode {
  const free = useList(routes.listVolumes, { project, state: 'available' }).data ?? [];
  return (
    <ChoiceField name="volume" label="Volume" hint="Those that no instance has" required>
      {free.map(({ id, name }) => (
        <option key={id} value={id}>
          {name}
        </option>
      ))}
    </ChoiceField>
  );
}

function Attached({ instance }: Props): ReactNode {
  const { id, name, project } = instance;
  const read = useList(routes.listVolumes, { project, instance: id, at: useScope().at });
  const attach = (
    <Action
      route={routes.attachVolume}
      label="Attach volume"
      question={`Attach a volume to ${name}`}
      request={(values) => ({
        ref: values.text('volume'),
        query: { project },
        body: { instance: id, shortName: values.text('shortName') },
      })}
    >
      <FreeVolumeField project={project} />
      <TextField name="shortName" label="Name in the guest" hint="Under /dev/disk/by-id. Blank for the volume's own" />
    </Action>
  );
  return (
    <Section title="Its volumes" beside={attach}>
      <Loaded read={read}>
        {(volumes) => (
          <VolumeTable volumes={volumes} isOfOneInstance>
            <Empty title="No volumes" />
          </VolumeTable>
        )}
      </Loaded>
    </Section>
  );
}

export const Volumes = ({ instance }: Props): ReactNode => (
  <>
    {instance.state === 'destroyed' ? <Empty title="No volumes" /> : <Attached instance={instance} />}
    <JobsAbout subject={instance} />
  </>
);
