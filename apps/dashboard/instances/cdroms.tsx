import type { ReactNode } from 'react';
import type { CallOptions } from '#libs/client/browser';
import { type InstanceView, routes } from '#libs/contract';
import { useList } from '../live/reads';
import { Action } from '../parts/action';
import { ChoiceField } from '../parts/form';
import { Section } from '../parts/page';
import { type Column, Table } from '../parts/table';
import { addressOf } from '../shell/scope';

type Drive = Readonly<{ instance: InstanceView; index: number; image: string | null }>;

function IsoField({ project }: Readonly<{ project: string }>): ReactNode {
  const images = useList(routes.listImages, { project, shared: true }).data ?? [];
  return (
    <ChoiceField name="cdroms" label="ISO" hint="Add one with drover image upload" required>
      {images
        .filter(({ format }) => format === 'iso')
        .map(({ id, name }) => (
          <option key={id} value={id}>
            {name}
          </option>
        ))}
    </ChoiceField>
  );
}

function DriveActions({ instance, index, image }: Drive): ReactNode {
  const holding = (disc: string | null): CallOptions<typeof routes.changeInstance> => ({
    ...addressOf(instance),
    body: { cdroms: instance.cdroms.with(index, disc) },
  });
  return (
    <div className="buttons">
      <Action
        route={routes.changeInstance}
        label={image === null ? 'Insert' : 'Change'}
        question={`Put a disc in drive ${index + 1} of ${instance.name}`}
        request={(values) => holding(values.text('cdroms') ?? image)}
      >
        <IsoField project={instance.project} />
      </Action>
      {image !== null && (
        <Action
          route={routes.changeInstance}
          label="Eject"
          question={`Eject ${image} from ${instance.name}`}
          effect="It is taken out even if the guest is using it."
          request={() => holding(null)}
        />
      )}
    </div>
  );
}

const COLUMNS: readonly Column<Drive>[] = [
  { title: 'Drive', cell: ({ index }) => index + 1, widthRem: 6 },
  { title: 'Disc', cell: ({ image }) => image ?? <span className="quiet">Empty</span> },
  { title: 'Actions', cell: (drive) => <DriveActions {...drive} />, kind: 'controls', widthRem: 12 },
];

export function Cdroms({ instance }: Readonly<{ instance: InstanceView }>): ReactNode {
  if (instance.cdroms.length === 0 || instance.state === 'destroyed') return null;
  const drives = instance.cdroms.map((image, index) => ({ instance, index, image }));
  return (
    <Section title="CD drives">
      <Table label="CD drives" rows={drives} columns={COLUMNS} keyOf={({ index }) => String(index)} />
    </Section>
  );
}
