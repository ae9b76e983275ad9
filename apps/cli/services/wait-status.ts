// Whether a command's work is done. A change travels along relations, so it concerns the units of every service that
// is linked to those it names, except units that were already busy or stuck with something else.
import type { RelationView, ServiceView, UnitView } from '#libs/contract';

export type ServicesState = Readonly<{ services: readonly ServiceView[]; relations: readonly RelationView[] }>;

export type Goal = Readonly<{
  /** The names of the services that the command was about. */
  services: readonly string[];
  /** The names of the units, if it was about only some of theirs. */
  units?: readonly string[];
  /** The ids of the services, units and relations that must go. */
  gone?: readonly string[];
  /** Their errors do not hold it up. */
  isForced?: boolean;
  /** They are to end without an instance. */
  isUnassigning?: boolean;
}>;

export type WaitStatus = Readonly<
  { is: 'arrived' } | { is: 'underway'; news: string } | { is: 'stuck'; unit: UnitView }
>;

export const servicesIn = ({ endpoints }: RelationView): string[] => endpoints.map((end) => end.replace(/:.*/, ''));

const isUnassigned = ({ instance, removing }: UnitView): boolean => instance === null && !removing;

/** A charm that is blocked waits for an operator's next command, so that one cannot wait for it. */
const isAtRest = ({ reason, trouble }: UnitView): boolean => reason === null || trouble?.code === 'blocked';

const isDown = (unit: UnitView | undefined): boolean =>
  unit?.trouble?.code === 'instance-down' || unit?.trouble?.code === 'host-silent';

/** A silent host may come back, or its guests start elsewhere, so that is waited out. */
const isHeldUp = ({ trouble }: UnitView): boolean =>
  trouble?.code === 'instance-down' || trouble?.code === 'removal-waits';

function linkedTo(names: readonly string[], relations: readonly RelationView[]): Set<string> {
  const linked = new Set(names);
  for (const name of linked)
    for (const ends of relations.map(servicesIn)) if (ends.includes(name)) ends.forEach((end) => linked.add(end));
  return linked;
}

const unitsOf = ({ services }: ServicesState, names: ReadonlySet<string>): UnitView[] =>
  services.filter(({ name }) => names.has(name)).flatMap(({ units }) => units);

function leftoverOf({ services, relations }: ServicesState, gone: readonly string[]): string | undefined {
  const named = [
    ...services.flatMap((service) => [...service.units, service]),
    ...relations.map(({ id, endpoints }) => ({ id, name: `the relation "${endpoints.join(' ')}"` })),
  ];
  return named.find(({ id }) => gone.includes(id))?.name;
}

export function waitStatusOf(before: ServicesState, now: ServicesState, goal: Goal): WaitStatus {
  const linked = linkedTo(goal.services, [...before.relations, ...now.relations]);
  const earlier = new Map(unitsOf(before, linked).map((unit) => [unit.id, unit]));
  const named = unitsOf(now, new Set(goal.services)).filter(({ name }) => goal.units?.includes(name) ?? true);
  const subjects = new Set(named.map(({ name }) => name));
  const charms = new Set(now.services.filter(({ name }) => goal.services.includes(name)).map(({ charm }) => charm));

  const isSubject = ({ name, container }: UnitView): boolean => subjects.has(name) || subjects.has(container ?? '');
  const isExcused = (unit: UnitView): boolean => {
    const was = earlier.get(unit.id);
    if (!isSubject(unit)) return was !== undefined && !isAtRest(was);
    if (isUnassigned(unit)) return goal.isUnassigning === true || was?.instance === null;
    // It hears of the change when it is up again.
    if (isDown(unit)) return isDown(was) && !unit.removing && !goal.isUnassigning;
    return isTolerated(unit) && !unit.removing && (!subjects.has(unit.name) || charms.has(unit.charm));
  };
  const isTolerated = (unit: UnitView): boolean =>
    goal.isForced === true && isSubject(unit) && unit.state === 'error' && earlier.get(unit.id)?.state === 'error';

  const restless = unitsOf(now, linked).filter((unit) => !isAtRest(unit));
  const awaited = restless.filter((unit) => !isExcused(unit));
  const stuck = awaited.find(
    (unit) =>
      (unit.state === 'error' && !isTolerated(unit)) || isUnassigned(unit) || (isHeldUp(unit) && !goal.isForced),
  );
  if (stuck) return { is: 'stuck', unit: stuck };
  const [busy, ...others] = awaited;
  const more = others.length > 0 ? ` (and ${others.length} more)` : '';
  if (busy) return { is: 'underway', news: `${busy.name}: ${busy.reason ?? ''}${more}` };

  const leftover = leftoverOf(now, goal.gone ?? []);
  if (leftover === undefined) return { is: 'arrived' };
  // A service lasts until the far ends have left its relations, which a unit that is in error or stopped cannot do.
  const ending = now.relations.filter(({ removing }) => removing).map(servicesIn);
  const farEnds = new Set(ending.filter((ends) => ends.some((end) => goal.services.includes(end))).flat());
  const obstacle = goal.units
    ? undefined
    : unitsOf(now, farEnds).find((unit) => unit.state === 'error' || isHeldUp(unit));
  return obstacle ? { is: 'stuck', unit: obstacle } : { is: 'underway', news: `waiting for ${leftover} to go` };
}
