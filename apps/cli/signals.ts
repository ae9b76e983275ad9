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

/** Like `finally`, but also when the process is ended. It still dies by its signal, so that a shell's loop stops too. */
export async function alwaysAfter<T>(work: () => Promise<T>, cleanUp: () => void): Promise<T> {
  const die = (signal: NodeJS.Signals): void => {
    try {
      cleanUp();
    } finally {
      process.off(signal, die).kill(process.pid, signal);
    }
  };
  process.once('exit', cleanUp);
  try {
    return await catchingSignals(die, work);
  } finally {
    process.off('exit', cleanUp);
    cleanUp();
  }
}
