/** Decides recorded calls again: `Replayer` one at a time, and `ReplayAudit` all those of a file. */

import { type Chain, chainOf, type Link, unstoredLink } from '../core/grants/chain.ts';
import { argumentIn } from '../core/grants/covers.ts';
import type { Statement } from '../core/grants/statement.ts';
import { type Policy, pathsReadBy, readsSeen, ruleSetsOf } from '../core/policy/compile.ts';
import { type Circumstances, type RuntimeDecision, SEMANTICS } from '../core/policy/contract.ts';
import { decide, unauthorised } from '../core/policy/decide.ts';
import { questionsOf, readingOf } from '../core/policy/history.ts';
import { policyOfText } from '../core/policy/layers.ts';
import { limitedArguments, mayBeMasked } from '../core/records/decision.ts';
import { type DecisionEntry, type EvidenceRecord, isDecision } from '../core/records/record.ts';
import type { Tool } from '../core/request/tool.ts';
import { weightOf } from '../ledger/rows/calls.ts';
import { boundedCache, getOrInsert } from '../util/cache.ts';
import { messageOf } from '../util/errors.ts';
import { type DecidedRecord, isDecided, recordedCall, toolOf, whyUndecided } from './rebuild.ts';

const MAX_STATEMENTS = 100_000;
const MAX_COMPILED = 10_000;

/** What grants and rules said of a call, before the ledger's claims, limits and approvals. */
interface Replayed {
  readonly effect: RuntimeDecision['effect'];
  readonly reasonCodes: readonly string[];
  readonly rules: readonly string[];
}

interface Unreplayable {
  readonly unreplayable: string;
}

/** What `decide` said at the time. */
export function recordedVerdict(record: DecisionEntry): Replayed {
  const { effect, reasonCodes } = record.decided ?? record;
  return { effect, reasonCodes, rules: record.rules ?? [] };
}

/** Whether rules meant then what they mean now. */
export const hasSameSemantics = ({ semantics }: DecisionEntry): boolean => semantics === SEMANTICS;

/** Whether the call got as far as the rules. If not, it was refused, and would be under any others. */
export function reachedRules(record: DecisionEntry): boolean {
  if (!isDecided(record)) return false;
  const { effect, reasonCodes } = recordedVerdict(record);
  return (
    effect !== 'deny' || reasonCodes.some((code) => ['POLICY_DENIED', 'POLICY_ERROR', 'FACT_NOT_FOUND'].includes(code))
  );
}

interface Stated {
  readonly statement: Statement;
  readonly path: readonly string[];
  readonly atMs: number;
  readonly isAgentMade: boolean;
}

/** Decides recorded calls again, with the same `decide` and from the log alone. It is pure, and its memory is bounded. */
export class Replayer {
  readonly #statements = boundedCache<Stated>(MAX_STATEMENTS, ({ statement }) => weightOf(JSON.stringify(statement)));
  readonly #links = boundedCache<Link>(MAX_COMPILED);
  /** The ids of the grants that an agent wrote. */
  readonly #agentMade = boundedCache<true>(MAX_STATEMENTS);
  /** A policy indexes its rules by the tool's identity. */
  readonly #tools = boundedCache<Tool>(MAX_COMPILED);

  /** Learns the statements that later decisions name. Give it the records in the order of the log. */
  take(record: EvidenceRecord): void {
    if (record.type !== 'grant.issued' && record.type !== 'grant.delegated' && record.type !== 'grant.renewed') return;
    const { digest, statement, chain: path = [], time } = record;
    const stated = statement as Statement;
    if (record.type === 'grant.delegated' && record.as === 'actor') this.#agentMade.set(stated.authority_id, true);
    const isAgentMade = path.some((id) => this.#agentMade.get(id));
    this.#statements.set(digest as string, { statement: stated, path, atMs: Date.parse(time), isAgentMade });
    this.#links.delete(digest as string);
  }

  /** Decides under `policy` a call that was decided under `recorded`, which says what the record kept. */
  replay(record: DecisionEntry, recorded: Policy, policy: Policy = recorded): Replayed | Unreplayable {
    const rebuilt = this.rebuild(record, policy);
    if ('unreplayable' in rebuilt) return rebuilt;
    const { input, call } = rebuilt;
    const lacking = lacks(record, call, limitedArguments(call.chain, record.tool));
    if (lacking) return { unreplayable: lacking };
    // No rule is asked about a call that has no authority or no facts, so there it does not matter what they read.
    const asksRules =
      !record.factsMissing && unauthorised(input.agent.id, call, Date.parse(input.context.now)).length === 0;
    const unknown = asksRules && unknownTo(policy, recorded, record, call);
    if (unknown) return { unreplayable: unknown };
    const { decision, rules } = decide(input, call);
    if (decision.inputDigest !== record.inputDigest) return { unreplayable: 'its input has another digest' };
    return { effect: decision.effect, reasonCodes: decision.reasonCodes, rules };
  }

  /** The two arguments of `decide`, as far as the record kept them. */
  rebuild(record: DecisionEntry, policy: Policy) {
    if (!isDecided(record)) return { unreplayable: whyUndecided(record) } as Unreplayable;
    if (record.abridged) return { unreplayable: 'it was too large to be recorded whole' } as Unreplayable;
    const chain = this.#chainOf(record);
    if (!chain) return { unreplayable: 'a statement of its chain is not at hand' } as Unreplayable;
    return recordedCall(record, chain, policy, this.#toolOf(record));
  }

  #chainOf({ grantDigests, standings = {} }: DecidedRecord): Chain | undefined {
    const links: Link[] = [];
    for (const digest of grantDigests) {
      const link = this.#linkOf(digest);
      if (!link) return undefined;
      const state = Object.hasOwn(standings, link.id) && standings[link.id];
      links.push(state ? { ...link, state } : link);
    }
    return chainOf(links);
  }

  #linkOf(digest: string): Link | undefined {
    const stated = this.#statements.get(digest);
    const known = this.#links.get(digest);
    if (known || !stated) return known;
    const link = { ...unstoredLink(stated.statement, stated.path, stated.atMs), isAgentMade: stated.isAgentMade };
    this.#links.set(digest, link);
    return link;
  }

  #toolOf(record: DecidedRecord): Tool {
    const { tool: action, verbs, inspection, factsMissing, each, moneyArgs, fromServer } = record;
    const key = JSON.stringify([action, verbs, inspection, factsMissing, each, moneyArgs, fromServer]);
    return getOrInsert(this.#tools, key, () => toolOf(record));
  }
}

type Path = readonly string[];

const nameOf = (path: Path): string => ['args', ...path].join('.');

/** The first path that lies under none of those that were kept. */
const outside = (kept: readonly Path[], read: readonly Path[]): Path | undefined =>
  read.find((path) => !kept.some((each) => each.every((key, at) => key === path[at])));

/** Which of these arguments the record has in another form than the call had. */
function lacks({ masked }: DecisionEntry, { request }: Circumstances, paths: readonly Path[]): string | undefined {
  if (!masked) return undefined;
  const views = request.items.flatMap((item) => item.views);
  const changed = paths.find(([key]) =>
    views.some((view) => mayBeMasked(key === undefined ? view : (argumentIn(view, [key]) ?? null))),
  );
  return changed && `the record hides a secret or a part of a URL in ${nameOf(changed)}`;
}

/** What the policy's rules read that the record did not keep. */
function unknownTo(policy: Policy, recorded: Policy, record: DecisionEntry, call: Circumstances): string | undefined {
  const { request } = call;
  const argumentsRead = ruleSetsOf(policy, request).flatMap((set) => set.argumentsRead);
  const isIntruder = record.reasonCodes.some(
    (code) => code === 'CONFUSED_DEPUTY' || code === 'CROSS_PRINCIPAL_LEAKAGE',
  );
  if (readsSeen(policy, request) && isIntruder) return "the record did not keep what another grant's context had seen";
  if (policy !== recorded || !hasSameSemantics(record)) {
    const kept = [
      ...ruleSetsOf(recorded, request).flatMap((set) =>
        hasSameSemantics(record) ? set.argumentsRead : pathsReadBy(set.rules, 'args'),
      ),
      ...limitedArguments(call.chain, record.tool),
      ...(record.keyArgs ?? []).map((path) => path.split('.')),
    ];
    const unkept = outside(kept, argumentsRead);
    if (unkept) return `the record did not keep ${nameOf(unkept)}`;
    const claimsOf = (each: Policy) => ruleSetsOf(each, request).flatMap(({ claimsRead }) => claimsRead);
    const claim = record.authentication && outside(claimsOf(recorded), claimsOf(policy));
    if (claim) return `the record did not keep ${['claims', ...claim].join('.')}`;
  }
  const unread = questionsOf(call).find(({ item, rule, lookback }) => !readingOf(call.history[item], rule, lookback));
  if (unread) return `the record did not keep ${unread.lookback.text} of the rule "${unread.rule.stated.name}"`;
  return lacks(record, call, argumentsRead);
}

const MAX_POLICIES = 256;
const MAX_FINDINGS = 100;

export interface ReplayReport {
  same: number;
  different: number;
  unreplayable: number;
  /** Calls that were refused before any grant or rule was asked, such as invalid ones. */
  undecided: number;
  /** The first hundred that differ, and the first hundred that cannot be replayed. */
  readonly findings: { record: number; decisionId: string; differs: boolean; problem: string }[];
}

const describe = ({ effect, reasonCodes, rules }: Replayed): string =>
  `${effect} ${JSON.stringify(reasonCodes)} with the rules ${JSON.stringify(rules)}`;

/** Replays each decision of a file under its own policy, and counts how they come out. */
export class ReplayAudit {
  readonly report: ReplayReport = { same: 0, different: 0, unreplayable: 0, undecided: 0, findings: [] };
  readonly #replayer = new Replayer();
  readonly #policies = boundedCache<Policy | Unreplayable>(MAX_POLICIES);

  learn(digest: string, text: string): void {
    try {
      this.#policies.set(digest, policyOfText(text, 'its policy'));
    } catch (error) {
      this.#policies.set(digest, { unreplayable: messageOf(error) });
    }
  }

  take(record: EvidenceRecord): void {
    this.#replayer.take(record);
    if (!isDecision(record)) return;
    if (record.policyDigest === null || record.decidedAt === undefined) {
      this.report.undecided++;
      return;
    }
    const policy = this.#policies.get(record.policyDigest) ?? { unreplayable: 'its policy is no longer in memory' };
    const replayed = 'unreplayable' in policy ? policy : this.#replayer.replay(record, policy);
    if ('unreplayable' in replayed) {
      this.#note('unreplayable', record, `cannot be replayed: ${replayed.unreplayable}`);
      return;
    }
    const [before, now] = [describe(recordedVerdict(record)), describe(replayed)];
    if (before === now) this.report.same++;
    else if (hasSameSemantics(record)) this.#note('different', record, `says ${before}, but its replay gives ${now}`);
    else {
      const why = `rules had other meanings when it was decided. It says ${before}, and today's give ${now}`;
      this.#note('unreplayable', record, `cannot be replayed: ${why}`);
    }
  }

  #note(
    kind: 'different' | 'unreplayable',
    { seq, decisionId }: DecisionEntry & { seq: number },
    problem: string,
  ): void {
    if (++this.report[kind] <= MAX_FINDINGS)
      this.report.findings.push({ record: seq, decisionId, differs: kind === 'different', problem });
  }
}
