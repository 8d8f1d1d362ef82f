import type { Step } from '../core/steps.ts';
import type { Reason, Status } from '../util/errors.ts';

/** What a call can wait for outside this process. */
export type Dependency = 'store' | 'facts' | 'hints' | 'decision_point' | 'obligations' | 'upstream';

/** How a call ended. A question about one ends as `allowed` where the call would have run, and a remote one as `reserved`. */
export type FinalStatus = Status | 'allowed' | 'reserved';

/** All that a stopwatch learns of a call as it starts. Nothing in it comes from the caller. */
export interface Watched {
  readonly kind: 'call' | 'evaluation';
  readonly decisionId: string;
  /** Undefined if it is not declared. */
  readonly tool: string | undefined;
}

/** Watches one call, and has no say in it. It is told as each step ends; a step that is taken again ends again. */
export interface Stopwatch {
  (step: Step): void;
  /** Runs `work`, which waits for the dependency, and returns what it gives. */
  wait?<T>(dependency: Dependency, work: () => Promise<T>): Promise<T>;
  /** Why the call stops, which its outcome tells only with `explain`. An empty list stops nothing. */
  refused?(reasons: readonly Reason[]): void;
  stop?(ending: FinalStatus): void;
}

export const waitFor = <T>(
  stopwatch: Stopwatch | undefined,
  dependency: Dependency,
  work: () => Promise<T>,
): Promise<T> => (stopwatch?.wait ? stopwatch.wait(dependency, work) : work());
