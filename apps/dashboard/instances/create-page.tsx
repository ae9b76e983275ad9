import type { ReactNode } from 'react';
import { useNavigate } from 'react-router';
import { type CreateInstanceRequest, type ImageView, routes } from '#libs/contract';
import { parseForward } from '#libs/notation';
import { useHosts, useList } from '../live/reads';
import { ChoiceField, Form, LinesField, TextField, type Values } from '../parts/form';
import { instancePath, ScopedLink } from '../parts/links';
import { Empty, Loaded, Page } from '../parts/page';
import { useSession } from '../session/session';
import { useScope } from '../shell/scope';
import { PoolField } from '../volumes/fields';
import { HostField, SettingFields, settingsIn, SizeFields, sizeIn } from './fields';

function requestIn(values: Values): CreateInstanceRequest {
  const [image, network, count] = [values.text('image'), values.text('nics'), values.number('count')];
  return {
    name: values.text('name') ?? '',
    ...(image === undefined ? { driver: 'sim' } : { image }),
    ...sizeIn(values),
    ...settingsIn(values),
    count: count === 1 ? undefined : count,
    forwards: values.list('forwards', parseForward, /[,\s]/),
    nics: network === undefined ? undefined : [{ network }],
    host: values.text('host'),
    storage: values.text('storage'),
    sshKeys: values.list('sshKeys', String, /\n/),
    userData: values.verbatim('userData')?.replaceAll('\r\n', '\n'),
  };
}

function MoreFields({ project }: Readonly<{ project: string }>): ReactNode {
  const networks = useList(routes.listNetworks).data ?? [];
  const others = networks.filter(({ name, projects }) => name !== 'default' && (projects?.includes(project) ?? true));
  return (
    <details>
      <summary>More options</summary>
      <div className="fields">
        <TextField name="count" label="Count" type="number" defaultValue={1} hint="More than 1 are numbered" />
        <ChoiceField name="nics" label="Network">
          <option value="">default</option>
          {others.map(({ name }) => (
            <option key={name}>{name}</option>
          ))}
        </ChoiceField>
        <PoolField name="storage" label="Storage" blank="As it needs" />
        <HostField />
        <SettingFields />
        <LinesField name="sshKeys" label="SSH keys" hint="One public key a line" />
        <LinesField
          name="userData"
          label="User data"
          rows={5}
          hint="A script, or cloud-config. It is never shown again"
        />
      </div>
    </details>
  );
}

function CreateForm({ project, images }: Readonly<{ project: string; images: readonly ImageView[] }>): ReactNode {
  const { client } = useSession();
  const { linkTo } = useScope();
  const navigate = useNavigate();
  const drivers = new Set(useHosts().data?.flatMap((host) => host.drivers));
  const isAllSimulated = drivers.has('sim') && !drivers.has('qemu');

  async function send(values: Values): Promise<void> {
    const body = requestIn(values);
    const made = await client.call(routes.createInstance, { query: { project }, body });
    await navigate('items' in made ? linkTo('/instances', { q: `${body.name}-` }) : linkTo(instancePath(made)));
  }

  return (
    <div className="card sheet">
      <Form submit="Create" send={send} cancel={() => void navigate(linkTo('/instances'))}>
        <div className="fields">
          <TextField name="name" label="Name" hint={'Letters, digits, "-" and "."'} autoFocus required />
          <ChoiceField
            key={String(isAllSimulated)}
            name="image"
            label="Image"
            defaultValue={isAllSimulated ? '' : undefined}
          >
            {images.map((image) => (
              <option key={image.id} value={image.id}>
                {image.name}
              </option>
            ))}
            <option value="">None: only simulate it</option>
          </ChoiceField>
          <TextField name="forwards" label="Forwarded ports" hint="Such as 22, 8080:80 or 53/udp" />
          <SizeFields />
        </div>
        <MoreFields project={project} />
      </Form>
    </div>
  );
}

export function CreatePage(): ReactNode {
  const { project = 'default', at } = useScope();
  const read = useList(routes.listImages, { project, shared: true });
  return (
    <Page
      title="Create an instance"
      above={<ScopedLink path="/instances">All instances</ScopedLink>}
      beside={<span className="quiet">in the project {project}</span>}
    >
      {at === undefined ? (
        <Loaded read={read}>{(images) => <CreateForm project={project} images={images} />}</Loaded>
      ) : (
        <Empty title="The past cannot be changed">Go back to now to create an instance.</Empty>
      )}
    </Page>
  );
}
