import type { RunSpec } from '#libs/control';

/** A VNC server that listens nowhere: the agent hands it each viewer's socket. The guest cannot tell that it is there. */
export const screenArguments = ({ hardware }: RunSpec): string[] =>
  hardware ? ['-vnc', 'none,share=force-shared,connections=128'] : [];
