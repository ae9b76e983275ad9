import { refuse, type Refused } from '../basics/refusal';
import type { Cluster } from '../cluster/cluster';
import type { Role } from '../entities/token/token';
import type { Command, CommandType } from './commands';
import {
  checkChange,
  checkChangeImage,
  checkCommit,
  checkDeleteImage,
  checkRequest,
  checkStoreImage,
} from './member-limits';

/**
 * - `drover`: only its own services, which need no token.
 * - `admin`: admins.
 * - `member`: admins, and a project's members. With a check, members only where it finds nothing to refuse.
 *
 * Viewers, accountants and hosts send no commands.
 */
type Senders<Type extends CommandType> =
  'drover' | 'admin' | 'member' | Readonly<{ member: (cluster: Cluster, command: Command<Type>) => Refused | null }>;

const SENDERS: { readonly [Type in CommandType]: Senders<Type> } = {
  OpenLog: 'drover',
  Configure: 'admin',
  ClaimStorage: 'drover',
  ClosePeriod: 'drover',
  SetClock: 'admin',

  BeginGeneration: 'drover',
  RecallHost: 'drover',
  RecoverHost: 'drover',
  EndRecovery: 'admin',

  CreateProject: 'admin',
  ChangeProject: 'admin',
  DeleteProject: 'admin',
  CreateUser: 'admin',
  ChangeUser: 'admin',
  DeleteUser: 'admin',
  CreateToken: 'admin',
  ConfirmToken: 'admin',
  RevokeToken: 'admin',

  StoreImage: { member: checkStoreImage },
  CopyImage: 'member',
  ChangeImage: { member: checkChangeImage },
  DeleteImage: { member: checkDeleteImage },

  CreateNetwork: 'admin',
  ChangeNetwork: 'admin',
  DeleteNetwork: 'admin',

  RegisterHost: 'admin',
  InviteHost: 'admin',
  JoinHost: 'drover',
  ChangeHost: 'admin',
  CordonHost: 'admin',
  UncordonHost: 'admin',
  DrainHost: 'admin',
  FinishDrain: 'drover',
  ReportHost: 'drover',
  MarkHostDown: 'drover',
  ConcludeFence: 'drover',
  FenceHost: 'admin',
  RemoveHost: 'admin',

  CreateInstances: { member: (cluster, { project, request }) => checkRequest(cluster, project, request) },
  ChangeInstance: { member: checkChange },
  PlaceInstance: 'drover',
  StartInstance: 'member',
  StopInstance: 'member',
  RestartInstance: 'member',
  DestroyInstance: 'member',
  ExpireDeadline: 'drover',
  AdoptRun: 'drover',
  NoteMonitorCall: 'admin',
  PauseInstance: 'member',
  UnpauseInstance: 'member',
  SuspendInstance: 'member',
  ResumeInstance: 'member',

  StartInstances: 'member',
  StopInstances: 'member',
  DestroyInstances: 'member',

  MigrateInstance: 'member',
  BeginMigration: 'drover',
  CancelMigration: 'member',
  EvacuateInstance: 'drover',

  TakeSnapshot: 'member',
  RevertSnapshot: 'member',
  DeleteSnapshot: 'member',
  CaptureDisks: 'member',
  ImportInstance: { member: (cluster, { project, request }) => checkRequest(cluster, project, request) },

  CommitGroup: { member: checkCommit },
  ScaleGroup: 'member',
  DestroyMembers: 'member',
  PauseGroup: 'member',
  ResumeGroup: 'member',
  RollBackGroup: 'member',
  FreeGroup: 'member',
  DestroyGroup: 'member',
  StepGroup: 'drover',

  StoreCharm: 'member',
  DeleteCharm: 'member',
  DeployService: {
    member: (cluster, { project, request }) => checkRequest(cluster, project, request.template, 'template.'),
  },
  ChangeService: 'member',
  UpgradeService: 'member',
  RemoveService: 'member',
  WindUpService: 'drover',
  AddRelation: 'member',
  RemoveRelation: 'member',

  AddUnits: 'member',
  RemoveUnit: 'member',
  AssignUnit: 'member',
  UnassignUnit: 'member',
  ResolveUnit: 'member',
  DebugUnit: 'member',
  StepUnit: 'drover',
};

/** Why a token with this role may not send the command, if that is so. */
export function checkRole<Type extends CommandType>(
  cluster: Cluster,
  role: Role | 'host',
  command: Command<Type>,
): Refused | null {
  const senders: Senders<Type> = SENDERS[command.type];
  if (senders === 'drover') return refuse('forbidden', `only drover itself sends ${command.type}`);
  if (role === 'admin') return null;
  if (role === 'member' && senders !== 'admin') return senders === 'member' ? null : senders.member(cluster, command);
  const needed = senders === 'admin' ? 'admin' : 'admin or member';
  return refuse('forbidden', `this token has the role ${role}, and that needs ${needed}`);
}
