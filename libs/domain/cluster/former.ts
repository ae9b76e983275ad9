// The projects, users and hosts that have ended. What they did outlasts them, and a later one may take the name. So the
// cluster keeps just enough of each to say whom a name meant at any position.
import type { Stamp } from '../basics/entity';
import { Registry } from '../basics/registry';

export const OWNER_KINDS = ['project', 'user', 'host'] as const;
export type OwnerKind = (typeof OWNER_KINDS)[number];

/** Of one that has ended, `position` is where it did. */
export type Owner = Stamp & Readonly<{ name: string }>;

export const isOwnerKind = (kind: string): kind is OwnerKind => OWNER_KINDS.some((each) => each === kind);

export class FormerOwners extends Registry<Owner> {
  constructor() {
    super((owner) => owner);
  }

  override put({ id, name, serial, createdAt, position, version }: Owner): void {
    super.put({ id, name, serial, createdAt, position, version });
  }
}
