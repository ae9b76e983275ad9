import { toned } from '#libs/notation';
import { align, type Line } from '../core/output';
import type { Finding, Purpose } from './finding';

export type Report = Readonly<{ ok: boolean; for: Purpose; machine: readonly Finding[]; cluster: readonly Finding[] }>;

const TONES = { ok: 'good', skipped: 'faint', warning: 'busy', failure: 'bad' } as const;

const section = (title: string, findings: readonly Finding[]): Line[] => [
  toned('strong', title),
  ...align(
    findings.flatMap(({ status, check, detail, mend }) => [
      ['', toned(TONES[status], status), check, detail],
      ...(mend === undefined ? [] : [['', '', '', `-> ${mend}`]]),
    ]),
  ),
  '',
];

export function reportView({ for: purpose, machine, cluster }: Report): Line[] {
  const count = (status: Finding['status']): string => {
    const { length } = [...machine, ...cluster].filter((each) => each.status === status);
    return `${length} ${status}${length === 1 ? '' : 's'}`;
  };
  return [
    ...section(`This machine, ${purpose === 'client' ? 'as a client' : `for \`drover ${purpose}\``}`, machine),
    ...section('The cluster', cluster),
    `${count('failure')}, ${count('warning')}.`,
  ];
}
