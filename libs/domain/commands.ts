import type { Cluster } from './cluster';
import type { Context, Decision } from './decision';
import { changeHost, cordonHost, uncordonHost } from './host/change';
import { inviteHost, joinHost, registerHost } from './host/register';
import { storeImage } from './image/store';
import { changeInstance } from './instance/change';
import { createInstances } from './instance/create';
import { expireDeadline } from './instance/expire';
import { placeInstance } from './instance/place';
import { restartInstance, startInstance, stopInstance } from './instance/power';
import { configure } from './root/configure';
import { adoptRun } from './workflows/adopt-run';
import { destroyInstance } from './workflows/destroy-instance';
import { fenceHost, markHostDown, removeHost } from './workflows/lose-host';
import { openLog } from './workflows/open-log';
import { reportHost } from './workflows/report-host';

const deciders = {
  OpenLog: openLog,
  Configure: configure,
  StoreImage: storeImage,

  RegisterHost: registerHost,
  InviteHost: inviteHost,
  JoinHost: joinHost,
  ChangeHost: changeHost,
  CordonHost: cordonHost,
  UncordonHost: uncordonHost,
  ReportHost: reportHost,
  MarkHostDown: markHostDown,
  FenceHost: fenceHost,
  RemoveHost: removeHost,

  CreateInstances: createInstances,
  ChangeInstance: changeInstance,
  PlaceInstance: placeInstance,
  StartInstance: startInstance,
  StopInstance: stopInstance,
  RestartInstance: restartInstance,
  DestroyInstance: destroyInstance,
  ExpireDeadline: expireDeadline,
  AdoptRun: adoptRun,
};

export type CommandType = keyof typeof deciders;

type Bodies = { [Type in CommandType]: Parameters<(typeof deciders)[Type]>[1] };

export type Command<Type extends CommandType = CommandType> = {
  [Each in Type]: Readonly<{ type: Each }> & Bodies[Each];
}[Type];

type Deciders = { [Type in CommandType]: (cluster: Cluster, command: Bodies[Type], context: Context) => Decision };

/** Changes nothing: the caller records the facts. */
export function decide<Type extends CommandType>(cluster: Cluster, command: Command<Type>, context: Context): Decision {
  const table: Deciders = deciders;
  return table[command.type](cluster, command, context);
}
