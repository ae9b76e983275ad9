import { type ImageView, isoTime } from '#libs/contract';
import type { Image } from '#libs/domain';

export const imageView = (image: Image): ImageView => ({
  id: image.id,
  name: image.name,
  project: image.project,
  digest: image.digest,
  sizeBytes: image.sizeBytes,
  virtualMiB: image.virtualMiB,
  format: image.format,
  firmware: image.firmware,
  maxMemoryMiB: image.maxMemoryMiB ?? undefined,
  machine: image.machine,
  description: image.description,
  shared: image.shared,
  createdAt: isoTime(image.createdAt),
});
