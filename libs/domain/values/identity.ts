import { createHash } from 'node:crypto';

/** What a guest knows itself by: its SMBIOS UUID, and the id for which cloud-init runs its first-boot steps once. */
export type Identity = Readonly<{ uuid: string; cloudInitId: string }>;

export const UUID_PATTERN = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

type Owner = Readonly<{ id: string; identity: Identity | null }>;

/** Guests have seen what this gives, so it never changes. Ids are random, which makes it a UUID of version 4. */
function uuidFrom(id: string): string {
  const hex = createHash('sha256').update(id).digest('hex');
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(13, 16)}-8${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
}

export const cloudInitIdOf = ({ id, identity }: Owner): string => identity?.cloudInitId ?? id;

export const identityOf = ({ id, identity }: Owner): Identity => identity ?? { uuid: uuidFrom(id), cloudInitId: id };
