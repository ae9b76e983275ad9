import { refuse, type Refused } from '../basics/refusal';
import type { Cluster } from '../cluster';
import type { Role } from '../entities/token/token';
import { type Command, type CommandType, DROVER_COMMANDS, MEMBER_COMMANDS } from './commands';
import { MEMBER_LIMITS } from './member-limits';

/** Why a token with this role may not send the command, if that is so. Viewers, accountants and hosts send none. */
export function checkRole<Type extends CommandType>(
  cluster: Cluster,
  role: Role | 'host',
  command: Command<Type>,
): Refused | null {
  if (command.type in DROVER_COMMANDS) return refuse('forbidden', `only drover itself sends ${command.type}`);
  if (role === 'admin') return null;
  const isForMembers = command.type in MEMBER_COMMANDS;
  if (role === 'member' && isForMembers) return MEMBER_LIMITS[command.type]?.(cluster, command) ?? null;
  const needed = isForMembers ? 'admin or member' : 'admin';
  return refuse('forbidden', `this token has the role ${role}, and that needs ${needed}`);
}
