import { farEndTroubleOf, type Service, type Trouble, type Unit, unitTroubleOf } from '#libs/domain';
import type { Rule } from './rule';

const inWords = (trouble: Trouble | null): string | null =>
  trouble && `${trouble.detail.replace(/\.$/, '')}. ${trouble.advice}`;

export const SERVICE_RULES: readonly Rule<Service>[] = [
  (service, { cluster }) => inWords(farEndTroubleOf(cluster, service)),
];

export const UNIT_RULES: readonly Rule<Unit>[] = [(unit, { cluster }) => inWords(unitTroubleOf(cluster, unit))];
