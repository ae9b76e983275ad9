import type { Cluster } from '../cluster';
import { accept, type Context, type Decision } from '../decision';
import { streamOf } from '../entity';
import type { ImageContent } from './image';

export type StoreImage = Readonly<{ project: string; name: string; content: ImageContent }>;

export function storeImage(cluster: Cluster, { project, name, content }: StoreImage, { newId }: Context): Decision {
  const [image] = cluster.images.named(name, project);
  const stream = streamOf('image', image?.id ?? newId());
  if (image?.digest === content.digest) return accept([], [stream]);
  return accept([{ type: 'image.stored', stream, data: { name: image?.name ?? name, project, ...content } }], [stream]);
}
