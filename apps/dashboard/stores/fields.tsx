// The fields that creating a store and changing one have in common.
import { type ReactNode, useState } from 'react';
import type { ChangeStoreRequest, StoreView } from '#libs/contract';
import { ChoiceField, TextField, type Values } from '../parts/form';
import { FieldError } from '../parts/refusal';

type Props = Readonly<{ of?: StoreView }>;

const S3Fields = ({ of }: Props): ReactNode => (
  <>
    <TextField name="url" label="URL" hint="s3://BUCKET/PATH" defaultValue={of?.url ?? 's3://'} required />
    <TextField
      name="endpoint"
      label="Server"
      hint="Such as https://s3.example.com. Blank for Amazon's"
      defaultValue={of?.endpoint ?? ''}
    />
    <TextField name="region" label="Region" hint="Such as eu-west-3" defaultValue={of?.region ?? ''} />
    <TextField name="login" label="Access key id" hint={of && 'Blank to keep its login'} required={!of} />
    <TextField
      name="secret"
      label="Secret access key"
      type="password"
      autoComplete="new-password"
      hint="It is never shown again"
      required={!of}
    />
  </>
);

const FolderField = ({ of }: Props): ReactNode => (
  <TextField
    name="url"
    label="Folder"
    hint="Its whole path, which every backup-worker must have"
    defaultValue={of?.url ?? ''}
    required
  />
);

export function PlaceFields({ of }: Props): ReactNode {
  const [isS3, setS3] = useState(of?.url?.startsWith('s3:') ?? false);
  return (
    <>
      {!of && (
        <ChoiceField name="kind" label="Kind" onChange={({ target }) => setS3(target.value === 's3')}>
          <option value="folder">A folder</option>
          <option value="s3">An S3 bucket</option>
        </ChoiceField>
      )}
      {isS3 ? <S3Fields of={of} /> : <FolderField of={of} />}
    </>
  );
}

export const OptionFields = ({ of }: Props): ReactNode => (
  <>
    <TextField
      name="maxMiBPerSecond"
      label="Bandwidth"
      type="number"
      step="any"
      hint="In MiB/s, for each backup-worker. Blank for no limit"
      defaultValue={of?.maxMiBPerSecond ?? ''}
    />
    <TextField
      name="controlPlaneSchedule"
      label="Control plane's schedule"
      hint="When it is backed up here, as in cron. Blank for never"
      defaultValue={of ? (of.controlPlaneSchedule ?? '') : '0 1 * * *'}
    />
    <TextField name="zone" label="Time zone" hint="Of that schedule" defaultValue={of?.zone ?? 'UTC'} required />
  </>
);

export const optionsIn = (values: Values): ChangeStoreRequest & Readonly<{ url: string }> => ({
  url: values.text('url') ?? '',
  endpoint: values.text('endpoint') ?? null,
  region: values.text('region') ?? null,
  maxMiBPerSecond: values.number('maxMiBPerSecond') ?? null,
  controlPlaneSchedule: values.text('controlPlaneSchedule') ?? null,
  zone: values.text('zone'),
});

export function loginIn(values: Values): Pick<ChangeStoreRequest, 'login'> {
  const [accessKeyId, secretAccessKey] = [values.text('login'), values.text('secret')];
  if (accessKeyId && secretAccessKey) return { login: { accessKeyId, secretAccessKey } };
  if (accessKeyId ?? secretAccessKey)
    throw new FieldError(accessKeyId ? 'secret' : 'login', 'A login needs both the id and the secret.');
  return {};
}
