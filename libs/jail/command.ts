/** A program that has an `input` finds that file open. */
export type Command = Readonly<{ program: string; args: readonly string[]; input?: string }>;

/** It dies with this process. Otherwise it would keep a disk from the next, or change one that a guest has by then. */
export const tiedToParent = ({ program, args }: Command): Command => ({
  program: '/usr/bin/setpriv',
  args: ['--pdeathsig', 'KILL', '--', program, ...args],
});
