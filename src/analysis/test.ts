/** Tests a policy against its fixtures. */

import { type Chain, chainOf, purposeOf, unstoredLink } from '../core/grants/chain.ts';
import { completeRoot } from '../core/grants/root.ts';
import type { RootDraft } from '../core/grants/statement.ts';
import { VERBS } from '../core/grants/verbs.ts';
import { answerOf, outcomeOf, type PolicyAnswer, type PolicyOutcome } from '../core/policy/change.ts';
import type { Loaded, Policy } from '../core/policy/compile.ts';
import { compileCondition } from '../core/policy/condition.ts';
import { inputOf } from '../core/policy/contract.ts';
import { decide } from '../core/policy/decide.ts';
import { REDACTED } from '../core/records/decision.ts';
import { digestedForm, type ToolRequest } from '../core/request/request.ts';
import { type Config, findTool } from '../deployment/config/config.ts';
import { worksiteOf } from '../deployment/worksite.ts';
import { recordedRequest } from '../evidence/rebuild.ts';
import { withFacts } from '../resolve/business.ts';
import { realPattern } from '../resolve/paths.ts';
import { loadResolvers, validate } from '../resolve/validate.ts';
import { CATALOGUE, messageOf, ProcuraError, type Reason, refusal } from '../util/errors.ts';
import { digest } from '../util/json.ts';
import type { Fixture } from './fixture.ts';

interface FixtureResult {
  readonly name: string;
  readonly place: string;
  readonly outcome: PolicyOutcome;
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

/** Wait for this before deciding fixtures that have arguments to resolve. */
export async function loadResolversFor(fixtures: readonly Fixture[], config: Config): Promise<void> {
  await Promise.all(fixtures.flatMap(({ tool }) => findTool(config, tool) ?? []).map(loadResolvers));
}

export function testPolicy(policy: Policy, fixtures: readonly Fixture[], config: Config, nowMs: number): TestReport {
  const matched = new Set<string>();
  const results = fixtures.map((fixture): FixtureResult => {
    const answer = decideFixture(fixture, config, policy, nowMs);
    for (const rule of answer.rules) matched.add(rule);
    const rules = [...new Set([...answer.rules, ...answer.reasons.flatMap(({ rule }) => rule ?? [])])];
    const { name, place } = fixture;
    const problem = problemOf(fixture, { ...answer, rules });
    return { name, place, outcome: outcomeOf(answer), reasonCodes: answer.reasonCodes, rules, problem };
  });
  const failed = results.filter(({ problem }) => problem).length;
  const unreached = policy.rules
    .flatMap(({ stated, isShipped }) => (isShipped ? [] : stated.name))
    .filter((name) => !matched.has(name));
  return { passed: results.length - failed, failed, fixtures: results, unreached };
}

function problemOf({ expect, code, rule }: Fixture, answer: FixtureVerdict): string | undefined {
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

interface FixtureVerdict extends PolicyAnswer {
  readonly reasons: readonly Reason[];
}

/** Takes a fixture through steps 1 and 5, with no store, server or network. `nowMs` is its time if it names none. */
export function decideFixture(fixture: Fixture, config: Config, policy: Loaded, nowMs: number): FixtureVerdict {
  const atMs = fixture.time === undefined ? nowMs : Date.parse(fixture.time);
  const chain = written(fixture, 'grant', () => chainFor(fixture, config, atMs));
  const request = requestFor(fixture, config, policy);
  if (request instanceof ProcuraError)
    return { effect: 'deny', reasonCodes: request.reasonCodes, rules: [], reasons: request.reasons };

  const { hints, seen, facts_not_found: notFound } = fixture;
  const facts = forEachItem(fixture, 'facts', request, fixture.facts ?? (notFound.length > 0 ? [{}] : []));
  const history = forEachItem(fixture, 'history', request, fixture.history).map((values) =>
    Object.entries(values).map(([text, value]) => ({ of: written(fixture, 'history', () => spelled(text)), value })),
  );
  const agent = { id: fixture.actor ?? chain.leaf.statement.actor.id, version: fixture.actor_version };
  const purpose = purposeOf(fixture.purpose, chain);
  const requestDigest = digest(digestedForm(request, purpose, () => REDACTED));
  const call = {
    request,
    purpose,
    requestDigest,
    chain,
    policy,
    facts,
    notFound,
    history,
    hints,
    seen,
    blocks: [],
    missing: [],
    isConfined: fixture.confined,
    authentication: fixture.claims && { profiles: [], atMs, isSteppedUp: false, claims: fixture.claims },
  };
  const verdict = decide(inputOf(config.tenant, agent, call, atMs), call);
  return { ...answerOf(verdict), reasons: verdict.reasons };
}

/** One value stands for every item. */
function forEachItem<T>(fixture: Fixture, field: string, { items }: ToolRequest, given: readonly T[]): readonly T[] {
  if (given.length > 1 && given.length !== items.length)
    throw invalid(fixture, `${field}: there are ${given.length} for ${items.length} items`);
  return given.length === 1 ? items.flatMap(() => given) : given;
}

function spelled(text: string): string {
  const [lookback] = compileCondition(text).lookbacks;
  if (!lookback) throw new RangeError(`${text} is no call of sum, count or changed`);
  return lookback.text;
}

const invalid = ({ place }: Fixture, what: string) => refusal('CONFIGURATION_INVALID', `${place}: ${what}`);

/** What goes wrong here is a mistake in the fixture, and no outcome of its call. */
function written<T>(fixture: Fixture, field: string, build: () => T): T {
  try {
    return build();
  } catch (error) {
    throw invalid(fixture, `${field}: ${messageOf(error)}`);
  }
}

function requestFor(fixture: Fixture, config: Config, policy: Loaded): ToolRequest | ProcuraError {
  const { args, derived: items } = fixture;
  const tool = findTool(config, fixture.tool);
  if (!tool) return refusal('TOOL_NOT_DECLARED', `${fixture.tool} is not declared in the configuration`);
  if (items)
    return written(fixture, 'derived', () => recordedRequest({ args, items, each: tool.each?.join('.') }, tool));
  try {
    const site = worksiteOf(config, policy, tool, fixture.actor ? [fixture.actor] : []);
    const hides = fixture.confined ? (path: string) => site.isSecret(path) : undefined;
    const request = validate(tool, args, [], config, site.workspace({ hides }));
    return tool.restsOnFacts
      ? withFacts(request, forEachItem(fixture, 'facts', request, fixture.facts ?? []))
      : request;
  } catch (error) {
    if (error instanceof ProcuraError) return error;
    throw error;
  }
}

/** What a statement leaves out it takes from the one before it, and the first takes from a grant that covers everything. */
function chainFor({ grant, actor = 'agent:fixture', folder }: Fixture, { permitted }: Config, nowMs: number): Chain {
  let draft: RootDraft = {
    principal: { type: 'human', id: 'human:fixture' },
    actor: { type: 'agent', id: actor },
    resources: ['**'],
    aars_actions: VERBS,
    expires_at: '9999-01-01T00:00:00Z',
  };
  let path: string[] = [];
  const links = (grant.length > 0 ? grant : [{}]).map((stated, depth) => {
    const {
      authority_id: id = `fixture-${depth}`,
      parent_authority_id,
      delegation_chain,
      delegation,
      ...terms
    } = stated;
    draft = { ...draft, ...terms } as RootDraft;
    path = [...path, id];
    const resources = draft.resources.map((text) => realPattern(text, folder, (segment) => segment.includes('*')));
    const statement = completeRoot({ ...draft, resources }, { id, nowMs }, permitted);
    return unstoredLink(statement, path, nowMs);
  });
  return chainOf(links);
}
