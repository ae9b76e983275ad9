import type { HookContext } from '#libs/domain';

export const contextOf = (given: Partial<HookContext>): HookContext => ({
  ...{ unit: 'u/0', hook: 'install', config: {}, floats: [], privateAddress: '', publicAddress: '' },
  ...{ openPorts: [], relations: [], relationId: null, remoteUnit: null },
  ...given,
});

/** What a shell, JSON, YAML or a file name might trip over. */
export const AWKWARD = `a 'b' "c" $(touch /x) \`d\` \\n \\ & %s\t\r\x01 é☃\n\n-n *\n`;
