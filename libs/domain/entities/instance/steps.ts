import { instanceAfter, type StepFact } from './events';
import type { Instance } from './instance';

/** Gives null where it does not apply. */
export type Transition = (instance: Instance) => StepFact | null;

/** Collects the steps of one command, so that a later step sees an instance as the earlier ones left it. */
export class Steps<Other = never> {
  readonly facts: (StepFact | Other)[] = [];
  private readonly latest = new Map<string, Instance>();

  /** Facts about other entities, which go between the steps. */
  add(facts: readonly Other[]): void {
    this.facts.push(...facts);
  }

  take(instance: Instance, ...moves: readonly Transition[]): this {
    for (const move of moves) {
      const current = this.latest.get(instance.id) ?? instance;
      const fact = current.state === 'destroyed' ? null : move(current);
      if (!fact) continue;
      this.facts.push(fact);
      this.latest.set(instance.id, instanceAfter(current, fact));
    }
    return this;
  }
}

export const inTurn = (instance: Instance, ...moves: readonly Transition[]): StepFact[] =>
  new Steps().take(instance, ...moves).facts;
