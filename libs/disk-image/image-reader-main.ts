// The process in which an uploaded image is unpacked and inspected.
import { format, parse } from 'node:path';
import { Jail } from '#libs/jail';
import { findContent, type ImageOrder } from './image-content';
import { serveReading } from './reader-process';

serveReading(({ path, jail, draftLike, ...options }: ImageOrder) => {
  const { dir, name, ext } = parse(draftLike);
  let drafts = 0;
  const draft = (): string => format({ dir, name: `${name}-${++drafts}`, ext });
  return findContent(path, { ...options, jail: new Jail(jail), draft });
});
