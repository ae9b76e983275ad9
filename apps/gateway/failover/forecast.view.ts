import type { ForecastView, StrandedView } from '#libs/contract';
import {
  describeReason,
  type Forecast,
  type Instance,
  type Reason,
  reasonFields,
  type ReasonFields,
  type Stranded,
} from '#libs/domain';

const guestOf = ({ spec, project, run }: Instance): Omit<StrandedView, keyof ReasonFields> => ({
  instance: spec.name,
  project,
  from: run?.host ?? '',
});

const strandedView = ({ instance, reason }: Stranded): StrandedView => ({
  ...guestOf(instance),
  ...reasonFields(reason),
});

/** All that would go wrong for `ha` instances in any of these. */
export const worstOf = (forecasts: readonly Omit<Forecast, 'moves'>[]): Forecast => ({
  moves: [],
  broken: forecasts.flatMap(({ broken }) => broken),
  unprotected: forecasts.flatMap(({ unprotected }) => unprotected.filter(({ instance }) => instance.spec.ha)),
  isOwed: forecasts.some(({ isOwed }) => isOwed),
  needsOperator: forecasts.find(({ needsOperator }) => needsOperator !== null)?.needsOperator ?? null,
});

/** `fault` is why no monitor could fence a host just now, if that is so. */
export function forecastView(outcome: Forecast, fault: Reason | null): ForecastView {
  const { moves, broken, unprotected, isOwed } = outcome;
  const needsOperator = isOwed ? (outcome.needsOperator ?? fault) : null;
  return {
    survives: needsOperator === null && broken.length === 0 && !unprotected.some(({ instance }) => instance.spec.ha),
    moves: moves.map(({ instance, to }) => ({ ...guestOf(instance), to })),
    broken: broken.map(strandedView),
    unprotected: unprotected.map((each) => Object.assign(strandedView(each), { replacedBy: each.replacedBy })),
    needsOperator: needsOperator && describeReason(needsOperator),
  };
}
