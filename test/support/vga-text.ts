import type { AnyCluster } from './guests';

/** All the text in the memory of a guest's display, while that is in text mode. It has no line ends. */
export async function vgaText({ api }: AnyCluster, ref: string): Promise<string> {
  const dump = { execute: 'human-monitor-command', arguments: { 'command-line': 'xp /16384xh 0xb8000' } };
  const { return: cells } = await api.post(`/v1/instances/${ref}/monitor`, dump);
  const characters = [...String(cells).matchAll(/0x..(..)\b/g)].map(([, code]) => code).join('');
  return Buffer.from(characters, 'hex')
    .toString('latin1')
    .replace(/[^!-~]+/g, ' ');
}
