const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;

/** While `work` lasts, the signals that would end this process go to `handle`. */
export async function catchingSignals<T>(handle: (signal: NodeJS.Signals) => void, work: () => Promise<T>): Promise<T> {
  for (const signal of ENDING_SIGNALS) process.on(signal, handle);
  try {
    return await work();
  } finally {
    for (const signal of ENDING_SIGNALS) process.off(signal, handle);
  }
}

/** If a signal ends the process during `work`, it calls `last`. It still dies by that signal, so a shell's loop stops too. */
export function onFatalSignal<T>(work: () => Promise<T>, last: () => void): Promise<T> {
  const die = (signal: NodeJS.Signals): void => {
    try {
      last();
    } finally {
      process.off(signal, die).kill(process.pid, signal);
    }
  };
  return catchingSignals(die, work);
}

/** Like `finally`, but also when the process is ended. */
export async function withCleanUp<T>(work: () => Promise<T>, cleanUp: () => void): Promise<T> {
  process.once('exit', cleanUp);
  try {
    return await onFatalSignal(work, cleanUp);
  } finally {
    process.off('exit', cleanUp);
    cleanUp();
  }
}
