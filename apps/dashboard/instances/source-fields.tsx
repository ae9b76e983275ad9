// What a new instance starts from: an image, or a blank disk and an installer's CD.
import type { ReactNode } from 'react';
import type { ImageView, InstanceTemplate } from '#libs/contract';
import { useHosts } from '../live/reads';
import { ChoiceField, type Values } from '../parts/form';

type Props = Readonly<{ images: readonly ImageView[] }>;

/** No image has such an id. */
const BLANK_DISK = '(blank)';

const optionsOf = (images: readonly ImageView[]): ReactNode =>
  images.map((image) => (
    <option key={image.id} value={image.id}>
      {image.name}
    </option>
  ));

const isIso = ({ format }: ImageView): boolean => format === 'iso';

export function ImageField({ images }: Props): ReactNode {
  const drivers = new Set(useHosts().data?.flatMap((host) => host.drivers));
  const isAllSimulated = drivers.has('sim') && !drivers.has('qemu');
  return (
    <ChoiceField key={String(isAllSimulated)} name="image" label="Image" defaultValue={isAllSimulated ? '' : undefined}>
      {optionsOf(images.filter((image) => !isIso(image)))}
      {images.some(isIso) && <option value={BLANK_DISK}>None: install from a CD</option>}
      <option value="">None: only simulate it</option>
    </ChoiceField>
  );
}

export function CdField({ images, ...field }: Props & Readonly<{ name: string; label: string }>): ReactNode {
  if (!images.some(isIso)) return null;
  return (
    <ChoiceField {...field}>
      <option value="">None</option>
      {optionsOf(images.filter(isIso))}
    </ChoiceField>
  );
}

export function sourceIn(values: Values): InstanceTemplate {
  const image = values.text('image');
  const cdroms = [values.text('cdroms'), values.text('secondCd')].filter((iso) => iso !== undefined);
  if (image === undefined) return { driver: 'sim', cdroms };
  return { image: image === BLANK_DISK ? undefined : image, cdroms };
}
