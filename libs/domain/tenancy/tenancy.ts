import { type Fact, firstStamp, type Logged, type Stamp } from '../entity';

export const DEFAULT_PROJECT = 'default';
export const ADMIN_USER = 'admin';

/** A project or a user. */
export type Tenant = Stamp & Readonly<{ name: string }>;

export type TenantFact =
  Fact<'project.created', Readonly<{ name: string }>> | Fact<'user.created', Readonly<{ name: string }>>;

export const evolveTenant = (_tenant: Tenant | undefined, event: TenantFact & Logged): Tenant => ({
  ...firstStamp(event),
  ...event.data,
});
