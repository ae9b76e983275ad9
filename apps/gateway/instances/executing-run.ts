import { type Instance, type Run, wrongState } from '#libs/domain';
import { orThrow } from '../http/problems';

/** The run whose guest agent can be asked. A guest goes on executing while it migrates. */
export function executingRunOf(instance: Instance, action: string): Run {
  const isRunning = instance.state === 'running' || instance.state === 'migrating';
  return orThrow(isRunning && instance.run ? instance.run : wrongState(instance, action, 'running'));
}
