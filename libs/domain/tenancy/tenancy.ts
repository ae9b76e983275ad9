import { type Fact, firstStamp, type Logged, nextStamp, type Stamp } from '../entity';

export const DEFAULT_PROJECT = 'default';
export const ADMIN_USER = 'admin';

/** A project or a user. */
export type Tenant = Stamp & Readonly<{ name: string; constraints?: string }>;

export type TenantFact =
  | Fact<'project.created', Readonly<{ name: string }>>
  | Fact<'project.changed', Readonly<{ name: string; constraints: string }>>
  | Fact<'user.created', Readonly<{ name: string }>>;

export const evolveTenant = (tenant: Tenant | undefined, event: TenantFact & Logged): Tenant => ({
  ...(tenant ?? firstStamp(event)),
  ...nextStamp(event),
  ...event.data,
});
