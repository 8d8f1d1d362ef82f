import { CATALOGUE } from '../base/codes.ts';
import type { Config } from '../config/config.ts';
import type { Policy } from '../policy/compile.ts';
import { type Outcome, outcomeOf } from './change.ts';
import type { Fixture } from './fixture.ts';
import { type Rehearsed, rehearse } from './rehearse.ts';

export interface FixtureResult {
  readonly name: string;
  readonly place: string;
  readonly outcome: Outcome;
  readonly reasonCodes: readonly string[];
  /** Those that matched, or could not be evaluated. */
  readonly rules: readonly string[];
  /** Absent if it passed. */
  readonly problem?: string | undefined;
}

export interface TestReport {
  readonly passed: number;
  readonly failed: number;
  readonly fixtures: readonly FixtureResult[];
  /** The rules that match no fixture. */
  readonly unreached: readonly string[];
}

export function testPolicy(policy: Policy, fixtures: readonly Fixture[], config: Config, nowMs: number): TestReport {
  const matched = new Set<string>();
  const results = fixtures.map((fixture): FixtureResult => {
    const answer = rehearse(fixture, config, policy, nowMs);
    for (const rule of answer.rules) matched.add(rule);
    const rules = [...new Set([...answer.rules, ...answer.reasons.flatMap(({ rule }) => rule ?? [])])];
    const { name, place } = fixture;
    const problem = problemOf(fixture, { ...answer, rules });
    return { name, place, outcome: outcomeOf(answer), reasonCodes: answer.reasonCodes, rules, problem };
  });
  const failed = results.filter(({ problem }) => problem).length;
  const unreached = policy.rules.map(({ stated }) => stated.name).filter((name) => !matched.has(name));
  return { passed: results.length - failed, failed, fixtures: results, unreached };
}

function problemOf({ expect, code, rule }: Fixture, answer: Rehearsed): string | undefined {
  const { reasonCodes, reasons, rules } = answer;
  const outcome = outcomeOf(answer);
  const why =
    reasons.length > 0 ? ` (${reasonCodes.join(', ')}: ${reasons.map(({ detail }) => detail).join('; ')})` : '';
  if (outcome !== expect) return `expected ${expect}, got ${outcome}${why}`;
  if (code && !reasonCodes.includes(code)) return `expected the code ${code}, got ${outcome}${why}`;
  // A mistyped tool or argument is refused too, and must not pass for the denial that the fixture is about.
  if (!code && reasonCodes.some((each) => each in CATALOGUE.request))
    return `the call never reached the policy${why}. If that is meant, give the code.`;
  if (rule && !rules.includes(rule)) return `expected the rule "${rule}", got ${rules.join(', ') || 'none'}`;
  return undefined;
}
