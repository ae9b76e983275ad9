import { isRefused, refuse } from '../basics/refusal';
import type { Cluster, ClusterFact, Context, Decider, Decision } from '../cluster';
import { beginBootTest } from '../features/backups/boot-test';
import { createBackup, deleteBackup, getBackupFile, verifyBackup } from '../features/backups/manage';
import { claimJob, endWork } from '../features/backups/claim';
import { recordDamage } from '../features/backups/damage';
import { afterWorkerJobs } from '../features/backups/follow';
import { instantRestoresFor } from '../features/backups/instant';
import { changePlan, createPlan, deletePlan, runPlan, stepPlan } from '../features/backups/plans';
import { recordBackup, recordCopies, recordForgotten, recordScan } from '../features/backups/record';
import { restoreBackup } from '../features/backups/restore';
import { stepStore, workOnStore } from '../features/backups/store-jobs';
import {
  changeStore,
  createStore,
  deleteStore,
  fetchStoreKey,
  noteStore,
  provideStore,
} from '../features/backups/stores';
import { deleteCharm, storeCharm } from '../features/charms/manage';
import { attachVolume, detachVolume } from '../features/disks/attach';
import { cloneInstance, copyVolume } from '../features/disks/clone';
import { withVolumes } from '../features/disks/follow';
import { adoptVolume, changeVolume, createVolumes, destroyVolume } from '../features/disks/manage-volumes';
import { moveVolume } from '../features/disks/move-volume';
import { purgesFor } from '../features/disks/purge';
import { stepSchedule } from '../features/disks/schedule';
import {
  captureDisks,
  deleteSnapshot,
  deleteStaleSnapshot,
  revertSnapshot,
  takeSnapshot,
} from '../features/disks/snapshots';
import { evacuateDisks } from '../features/drain/disks';
import { drainHost, evacuateInstance, finishDrain, uncordonHost } from '../features/drain/drain';
import { concludeFence, fenceHost, markHostDown, removeHost } from '../features/failover/lose-host';
import { commitGroup } from '../features/groups/commit';
import { successorsFor } from '../features/groups/create-members';
import {
  destroyGroup,
  destroyMembers,
  freeGroup,
  pauseGroup,
  resumeGroup,
  rollBackGroup,
  scaleGroup,
} from '../features/groups/manage';
import { MAX_BATCH, stepGroup } from '../features/groups/step';
import { changeHost, cordonHost } from '../features/hosts/change';
import { inviteHost, joinHost, registerHost } from '../features/hosts/register';
import { changeImage, copyImage, deleteImage, storeImage } from '../features/images/manage';
import { destroyInstances, startInstances, stopInstances } from '../features/instances/bulk';
import { changeInstance, renameInstance } from '../features/instances/change';
import { createInstances, MAX_COUNT } from '../features/instances/create';
import { expireDeadline } from '../features/instances/expire';
import { beginImport } from '../features/imports/begin';
import { importInstance } from '../features/instances/import';
import { pauseInstance, resumeInstance, suspendInstance, unpauseInstance } from '../features/instances/pause';
import { placeInstance } from '../features/instances/place';
import {
  destroyInstance,
  noteMonitorCall,
  restartInstance,
  startInstance,
  stopInstance,
} from '../features/instances/power';
import { jobsBegunBy } from '../features/jobs/begin';
import { cancelJob, expireJob } from '../features/jobs/cancel';
import { beginGatewayJob, endGatewayJob, endingJob } from '../features/jobs/gateway-jobs';
import { setClock } from '../features/log/clock';
import { openLog } from '../features/log/open-log';
import { beginMigration, cancelMigration, migrateInstance } from '../features/migration/migrate';
import { changeNetwork, createNetwork, deleteNetwork } from '../features/networks/manage';
import { changePool, createPool, deletePool } from '../features/pools/manage';
import { beginGeneration } from '../features/recovery/begin';
import {
  checkInheritedDisks,
  checkReported,
  endRecovery,
  recallHost,
  recoverHost,
} from '../features/recovery/roll-call';
import { adoptRun } from '../features/reports/adopt-run';
import { reportHost } from '../features/reports/report-host';
import { addUnits, deployService, MAX_UNITS_AT_ONCE } from '../features/services/deploy';
import { changeService, removeService, upgradeService, windUpService } from '../features/services/manage';
import { addRelation, removeRelation } from '../features/services/relations';
import { assignUnit, debugUnit, removeUnit, resolveUnit, unassignUnit } from '../features/services/units/manage';
import { stepUnit } from '../features/services/units/step';
import { claimStorage, configure } from '../features/settings/configure';
import { changeProject, createProject, deleteProject, findProject } from '../features/tenancy/projects';
import { revocationsFor } from '../features/tenancy/revocation';
import { changeUser, confirmToken, createToken, createUser, deleteUser, revokeToken } from '../features/tenancy/users';
import { emptyTrash, purgeFromTrash, sweepTrash } from '../features/trash/empty';
import { restoreFromTrash } from '../features/trash/restore';
import { closePeriod } from '../features/usage/close';

/** Only drover's own services send these, and need no token. */
export const DROVER_COMMANDS = {
  OpenLog: openLog,
  ClaimStorage: claimStorage,
  ClosePeriod: closePeriod,
  BeginGeneration: beginGeneration,
  RecallHost: recallHost,
  RecoverHost: recoverHost,
  JoinHost: joinHost,
  FinishDrain: finishDrain,
  ReportHost: reportHost,
  MarkHostDown: markHostDown,
  ConcludeFence: concludeFence,
  PlaceInstance: placeInstance,
  ExpireDeadline: expireDeadline,
  AdoptRun: adoptRun,
  BeginMigration: beginMigration,
  EvacuateInstance: evacuateInstance,
  EvacuateDisks: evacuateDisks,
  ExpireJob: expireJob,
  EndGatewayJob: endGatewayJob,
  StepSchedule: stepSchedule,
  DeleteStaleSnapshot: deleteStaleSnapshot,
  SweepTrash: sweepTrash,
  StepGroup: stepGroup,
  WindUpService: windUpService,
  StepUnit: stepUnit,
  ProvideStore: provideStore,
  NoteStore: noteStore,
  StepStore: stepStore,
  StepBackupPlan: stepPlan,
  ClaimJob: claimJob,
  EndWork: endWork,
  RecordBackup: recordBackup,
  RecordCopies: recordCopies,
  RecordScan: recordScan,
  RecordForgotten: recordForgotten,
  RecordDamage: recordDamage,
  BeginBootTest: beginBootTest,
};

const ADMIN_COMMANDS = {
  Configure: configure,
  SetClock: setClock,
  EndRecovery: endRecovery,
  CreateProject: createProject,
  ChangeProject: changeProject,
  DeleteProject: deleteProject,
  CreateUser: createUser,
  ChangeUser: changeUser,
  DeleteUser: deleteUser,
  CreateToken: createToken,
  ConfirmToken: confirmToken,
  RevokeToken: revokeToken,
  CreateNetwork: createNetwork,
  ChangeNetwork: changeNetwork,
  DeleteNetwork: deleteNetwork,
  CreatePool: createPool,
  ChangePool: changePool,
  DeletePool: deletePool,
  AdoptVolume: adoptVolume,
  CreateStore: createStore,
  ChangeStore: changeStore,
  DeleteStore: deleteStore,
  FetchStoreKey: fetchStoreKey,
  WorkOnStore: workOnStore,
  RegisterHost: registerHost,
  InviteHost: inviteHost,
  ChangeHost: changeHost,
  CordonHost: cordonHost,
  UncordonHost: uncordonHost,
  DrainHost: drainHost,
  FenceHost: fenceHost,
  RemoveHost: removeHost,
  NoteMonitorCall: noteMonitorCall,
};

/** Admins send these, and so do a project's members, within `MEMBER_LIMITS`. */
export const MEMBER_COMMANDS = {
  StoreImage: endingJob(storeImage),
  CopyImage: copyImage,
  ChangeImage: changeImage,
  DeleteImage: deleteImage,
  CreateInstances: createInstances,
  ChangeInstance: changeInstance,
  StartInstance: startInstance,
  StopInstance: stopInstance,
  RestartInstance: restartInstance,
  DestroyInstance: destroyInstance,
  PauseInstance: pauseInstance,
  UnpauseInstance: unpauseInstance,
  SuspendInstance: suspendInstance,
  ResumeInstance: resumeInstance,
  StartInstances: startInstances,
  StopInstances: stopInstances,
  DestroyInstances: destroyInstances,
  MigrateInstance: migrateInstance,
  CancelMigration: cancelMigration,
  TakeSnapshot: takeSnapshot,
  RevertSnapshot: revertSnapshot,
  DeleteSnapshot: deleteSnapshot,
  CaptureDisks: captureDisks,
  ImportInstance: endingJob(importInstance),
  CloneInstance: cloneInstance,
  RenameInstance: renameInstance,
  CreateVolumes: createVolumes,
  ChangeVolume: changeVolume,
  DestroyVolume: destroyVolume,
  AttachVolume: attachVolume,
  DetachVolume: detachVolume,
  MoveVolume: moveVolume,
  CopyVolume: copyVolume,
  RestoreFromTrash: restoreFromTrash,
  PurgeFromTrash: purgeFromTrash,
  EmptyTrash: emptyTrash,
  CreateBackup: createBackup,
  DeleteBackup: deleteBackup,
  VerifyBackup: verifyBackup,
  RestoreBackup: restoreBackup,
  GetBackupFile: getBackupFile,
  CreateBackupPlan: createPlan,
  ChangeBackupPlan: changePlan,
  DeleteBackupPlan: deletePlan,
  RunBackupPlan: runPlan,
  BeginGatewayJob: beginGatewayJob,
  CancelJob: cancelJob,
  CommitGroup: commitGroup,
  ScaleGroup: scaleGroup,
  DestroyMembers: destroyMembers,
  PauseGroup: pauseGroup,
  ResumeGroup: resumeGroup,
  RollBackGroup: rollBackGroup,
  FreeGroup: freeGroup,
  DestroyGroup: destroyGroup,
  BeginImport: beginImport,
  StoreCharm: storeCharm,
  DeleteCharm: deleteCharm,
  DeployService: deployService,
  ChangeService: changeService,
  UpgradeService: upgradeService,
  RemoveService: removeService,
  AddRelation: addRelation,
  RemoveRelation: removeRelation,
  AddUnits: addUnits,
  RemoveUnit: removeUnit,
  AssignUnit: assignUnit,
  UnassignUnit: unassignUnit,
  ResolveUnit: resolveUnit,
  DebugUnit: debugUnit,
};

const deciders = { ...DROVER_COMMANDS, ...ADMIN_COMMANDS, ...MEMBER_COMMANDS };

export type CommandType = keyof typeof deciders;

type Bodies = { [Type in CommandType]: Parameters<(typeof deciders)[Type]>[1] };

export type Command<Type extends CommandType = CommandType> = {
  [Each in Type]: Readonly<{ type: Each }> & Bodies[Each];
}[Type];

type Deciders = { [Type in CommandType]: Decider<Bodies[Type]> };

/** These place, fence or replace by what the log says, which after a restore may be far from what is there. */
const HELD_IN_RECOVERY: ReadonlySet<CommandType> = new Set([
  'PlaceInstance',
  'ExpireDeadline',
  'MigrateInstance',
  'BeginMigration',
  'EvacuateInstance',
  'EvacuateDisks',
  'ExpireJob',
  'StepSchedule',
  'DeleteStaleSnapshot',
  'SweepTrash',
  'AttachVolume',
  'DetachVolume',
  'MoveVolume',
  'DestroyVolume',
  'AdoptVolume',
  'RestoreFromTrash',
  'PurgeFromTrash',
  'EmptyTrash',
  'RestoreBackup',
  'BeginImport',
  'BeginBootTest',
  'StepBackupPlan',
  'StepStore',
  'ConcludeFence',
  'FenceHost',
  'RemoveHost',
  'StepGroup',
  'StepUnit',
  'WindUpService',
]);

const DESTRUCTIONS: ReadonlySet<CommandType> = new Set(['DestroyInstance', 'DestroyInstances']);

/** What a host reports after a restore would undo these. */
const INTERRUPTIONS: ReadonlySet<CommandType> = new Set([
  'StopInstance',
  'StopInstances',
  'RestartInstance',
  'PauseInstance',
  'UnpauseInstance',
  'SuspendInstance',
]);

const RECOVERING = refuse(
  'wrong-state',
  'the log was restored, and the cluster waits for its hosts to report. `drover status` names them, and `drover admin waive` goes on without them',
);

/** These put the log right about what has already happened, so nothing is to be made or deleted for them. */
function isCorrection({ hosts }: Cluster, command: Readonly<{ type: CommandType }>): boolean {
  if (command.type !== 'AdoptRun') return ['BeginGeneration', 'RecoverHost', 'EndRecovery'].includes(command.type);
  return 'host' in command && hosts.matching(String(command.host)).some(({ awaited }) => awaited);
}

/** Adds what the facts mean for backups and for volumes. */
function followed(
  cluster: Cluster,
  decided: readonly ClusterFact[],
  context: Context,
  corrects: boolean,
): readonly ClusterFact[] {
  if (cluster.stores.size === 0) return withVolumes(cluster, decided, context, corrects);
  const facts = withVolumes(cluster, [...decided, ...afterWorkerJobs(cluster, decided, context)], context, corrects);
  return [...facts, ...instantRestoresFor(cluster, facts, context)];
}

/** Changes nothing: the caller records the facts. */
export function decide<Type extends CommandType>(cluster: Cluster, command: Command<Type>, context: Context): Decision {
  if (HELD_IN_RECOVERY.has(command.type) && cluster.root.recovering) return RECOVERING;
  // The gateway has looked it up, but it may have been deleted since.
  const project =
    'project' in command && typeof command.project === 'string' ? findProject(cluster, command.project) : null;
  if (project && isRefused(project) && command.type !== 'CreateToken') return project;
  const table: Deciders = deciders;
  const decision = table[command.type](cluster, command, context);
  if (!decision.ok || command.type === 'OpenLog') return decision;
  if (isCorrection(cluster, command)) return { ...decision, facts: followed(cluster, decision.facts, context, true) };
  const refusal =
    (DESTRUCTIONS.has(command.type) ? checkInheritedDisks(cluster, decision.facts) : null) ??
    (INTERRUPTIONS.has(command.type) ? checkReported(cluster, decision.subjects) : null);
  if (refusal) return refusal;
  const decided = [...decision.facts, ...successorsFor(cluster, decision.facts, context)];
  const facts = followed(cluster, decided, context, false);
  // Whoever asked for a job is told which it is, after what they asked about.
  const begun = jobsBegunBy(command.type === 'RestoreBackup' ? facts : decision.facts).slice(0, 1);
  const jobs = begun.filter((job) => !decision.subjects.includes(job));
  const subjects = jobs.length === 0 ? decision.subjects : [...decision.subjects, ...jobs];
  return { ok: true, subjects, facts: [...facts, ...purgesFor(cluster, facts), ...revocationsFor(cluster, facts)] };
}

/** The most instances that a command can be about, which bounds the work and the answer. */
export function mostSubjectsOf(command: Command): number {
  if (command.type === 'CreateInstances' || command.type === 'CreateVolumes') return command.request.count ?? 1;
  if (command.type === 'AddUnits' || command.type === 'DeployService') return MAX_UNITS_AT_ONCE;
  if (command.type === 'StepGroup') return command.events ?? MAX_BATCH;
  return ['DestroyMembers', 'StartInstances', 'StopInstances', 'DestroyInstances', 'EmptyTrash'].includes(command.type)
    ? MAX_COUNT
    : 1;
}
