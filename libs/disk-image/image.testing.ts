import { randomUUID } from 'node:crypto';
import { dirname, join } from 'node:path';
import { Jail } from '#libs/jail';
import { type ImageFormat, MIB } from './disk';
import { imageFrom } from './image';
import { findContent, type ImageFile } from './image-content';
import type { UnpackOptions } from './unpacker';

const jail = Jail.open(undefined);

export async function toolsIn(dir: string, roomBytes = 16 * MIB): Promise<UnpackOptions> {
  return { jail: await jail, draft: () => join(dir, randomUUID()), limits: { maxBytes: 16 * MIB, roomBytes } };
}

/** As a gateway takes an upload, but in this process. Its drafts go beside the file. */
export async function imageOf(path: string, format?: ImageFormat, roomBytes = 16 * MIB): Promise<ImageFile> {
  const tools = await toolsIn(dirname(path), roomBytes);
  const options = { ...tools, format, mayBePacked: true, roomBytes: () => Promise.resolve(roomBytes) };
  return imageFrom(await findContent(path, options), options);
}
