import { type CallerView, isoTime, type ProjectView, type TokenView, type UserView } from '#libs/contract';
import { type Cluster, type Project, type Token, usedBy, type User } from '#libs/domain';

export function projectView(
  cluster: Cluster,
  { id, name, quota, constraints, maxPriority, createdAt }: Project,
): ProjectView {
  const backups = cluster.backups.countIn(name);
  const used = { ...usedBy(cluster, name), ...(backups > 0 && { backups }) };
  return { id, name, quota, used, constraints, maxPriority, createdAt: isoTime(createdAt) };
}

export function userView({ id, name, description, disabled, createdAt }: User): UserView {
  return { id, name, description, disabled, createdAt: isoTime(createdAt) };
}

export function callerView({ user, role, project, expiresAt }: Pick<Token, keyof CallerView>): CallerView {
  return { user, role, project, expiresAt: expiresAt === null ? null : isoTime(expiresAt) };
}

export function tokenView(token: Token): TokenView {
  const { id, description, confirmed, createdAt } = token;
  return Object.assign({ id }, callerView(token), { description, confirmed, createdAt: isoTime(createdAt) });
}
