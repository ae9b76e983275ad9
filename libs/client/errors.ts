import type { Problem, ProblemCode, ReasonData } from '#libs/contract';

/** The gateway answered, and the answer is no. */
export class ApiError extends Error {
  override readonly name = 'ApiError';
  readonly status: number;
  readonly code: ProblemCode;
  readonly detail: string;
  readonly field: string | undefined;
  /** The cause as data, if the gateway gives it. */
  readonly reason: ReasonData | undefined;

  constructor(
    readonly problem: Problem,
    /** What its `Retry-After` said, or 0. */
    readonly retryAfterMs = 0,
  ) {
    super(problem.detail);
    this.status = problem.status;
    this.code = problem.code;
    this.detail = problem.detail;
    this.field = problem.field;
    this.reason = problem.reasonCode && ({ ...problem.reasonValues, code: problem.reasonCode } as ReasonData);
  }
}

/** Why no answer came, where that has a remedy of its own. */
export type UnreachableCode = 'untrusted-certificate' | 'bad-certificate' | 'no-tls' | 'connection-lost';

export const LOST = 'the connection was lost';

/** No answer came, or none that a gateway would give. */
export class UnreachableError extends Error {
  override readonly name = 'UnreachableError';

  constructor(
    readonly url: string,
    readonly reason: string,
    /** The request may have arrived, so a change may have been made. */
    readonly sent: boolean,
    readonly reasonCode?: UnreachableCode,
  ) {
    super(`Cannot reach drover at ${url}: ${reason}.`);
  }
}
