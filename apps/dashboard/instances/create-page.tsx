import type { ReactNode } from 'react';
import { useNavigate } from 'react-router';
import { type CreateInstanceRequest, type ImageView, routes } from '#libs/contract';
import { parseForward } from '#libs/notation';
import { useList } from '../live/reads';
import { Form, LinesField, TextField, type Values } from '../parts/form';
import { instancePath, ScopedLink } from '../parts/links';
import { Empty, Loaded, Page } from '../parts/page';
import { useSession } from '../session/session';
import { useScope } from '../shell/scope';
import { PoolField } from '../volumes/fields';
import { HostField, NetworkField, SettingFields, settingsIn, SizeFields, sizeIn } from './fields';
import { HardwareFields, hardwareIn, SystemField } from './hardware-fields';
import { CdField, ImageField, sourceIn } from './source-fields';

function requestIn(values: Values): CreateInstanceRequest {
  const [network, count] = [values.text('nics'), values.number('count')];
  return {
    name: values.text('name') ?? '',
    ...sourceIn(values),
    ...hardwareIn(values),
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
  return (
    <details>
      <summary>More options</summary>
      <div className="fields">
        <TextField name="count" label="Count" type="number" defaultValue={1} hint="More than 1 are numbered" />
        <NetworkField name="nics" label="Network" project={project} blank="default" />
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
          <ImageField images={images} />
          <CdField name="cdroms" label="CD" images={images} />
          <SystemField />
          <TextField name="forwards" label="Forwarded ports" hint="Such as 22, 8080:80 or 53/udp" />
          <SizeFields />
        </div>
        <details>
          <summary>Hardware</summary>
          <div className="fields">
            <HardwareFields />
            <CdField name="secondCd" label="Second CD" images={images} />
          </div>
        </details>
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
