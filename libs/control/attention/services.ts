import { type Service, type Unit, unitReasonOf } from '#libs/domain';
import type { Rule } from './rule';

const failed: Rule<Unit> = (unit, { cluster }) =>
  (unit.failure ?? unit.evicted) ? (unitReasonOf(cluster, unit) ?? '') : null;

export const SERVICE_RULES: readonly Rule<Service>[] = [];

export const UNIT_RULES: readonly Rule<Unit>[] = [failed];
