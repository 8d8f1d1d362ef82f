import { ProcuraError, type Reason, type ReasonCode } from '../../util/errors.ts';
import { canonical } from '../../util/json.ts';
import { formatInstant, parseDuration } from '../../util/time.ts';
import { inheritLimits, widerLimits } from './limits.ts';
import { contains, parsePattern } from './resource.ts';
import { contradictions, type Minting } from './root.ts';
import type { ChildDraft, Entity, Hop, Statement } from './statement.ts';

/** Completes a child from its parent, or throws each way in which it would be wider. */
export function narrow(parent: Statement, draft: ChildDraft, minting: Minting, maxChainLength: number): Statement {
  const child = inherit(parent, draft, minting);
  const reasons = [
    ...depthProblems(parent, child, maxChainLength),
    ...widenings(parent, child),
    ...laundering(parent, draft),
    ...contradictions(child, draft, minting.nowMs),
  ];
  if (reasons.length > 0) throw new ProcuraError(reasons);
  return child;
}

function inherit(parent: Statement, draft: ChildDraft, { id, nowMs, context }: Minting): Statement {
  const { metadata, proof_references, revocation, ...inherited } = parent;
  const redelegation = draft.delegation?.redelegation ?? false;
  const chain = parent.delegation_chain ?? [hop(parent.principal, parent)];
  const ceiling = draft.inspection?.ceiling ?? parent.inspection.ceiling;
  const child: Statement = {
    ...inherited,
    ...draft,
    authority_id: draft.authority_id ?? id,
    authority_context_id: parent.authority_context_id ?? context,
    relationship: 'delegated',
    principal: parent.principal,
    limits: inheritLimits(parent.limits, draft.limits),
    delegation: {
      ...draft.delegation,
      redelegation,
      max_depth: draft.delegation?.max_depth ?? (redelegation ? Math.max(0, parent.delegation.max_depth - 1) : 0),
      current_depth: chain.length,
    },
    inspection: {
      ...parent.inspection,
      required: [parent.inspection.required, ceiling].sort()[0] ?? ceiling,
      ...draft.inspection,
    },
    assurance: merge(parent.assurance, draft.assurance),
    approval: merge(parent.approval, draft.approval),
    renewal: merge(parent.renewal, draft.renewal),
    issued_at: formatInstant(nowMs),
    parent_authority_id: parent.authority_id,
    delegation_chain: chain,
  };
  // The round trip drops the fields that neither side set.
  return JSON.parse(JSON.stringify({ ...child, delegation_chain: [...chain, hop(parent.actor, child)] }));
}

const merge = <T extends object>(parent: T | undefined, child: T | undefined): T | undefined =>
  parent && child ? { ...parent, ...child } : (child ?? parent);

const hop = (delegator: Entity, { actor, authority_id, issued_at, expires_at }: Statement): Hop => ({
  delegator,
  delegate: actor,
  authority_id,
  issued_at,
  expires_at,
});

function* depthProblems(parent: Statement, child: Statement, maxChainLength: number): Generator<Reason> {
  const code = 'DELEGATION_DEPTH_EXCEEDED';
  const { redelegation, max_depth } = parent.delegation;
  if (!redelegation) {
    yield { code: 'REDELEGATION_NOT_ALLOWED', detail: `${parent.authority_id} does not permit redelegation` };
  } else if (child.delegation.max_depth >= max_depth) {
    yield { code, detail: `a child's max_depth must be below its parent's, which is ${max_depth}` };
  } else if ((child.delegation_chain?.length ?? 0) > maxChainLength) {
    yield { code, detail: `a chain has at most ${maxChainLength} grants (limits.chain_depth)` };
  }
}

export function* widenings(parent: Statement, child: Statement): Generator<Reason> {
  const outer = parent.resources.map(parsePattern);
  const inherited = new Set(parent.resources);
  const notIn = <T>(all: readonly T[] | undefined, some: readonly T[] = []) =>
    some.filter((item) => all && !all.includes(item)).map((item) => `the parent lacks ${item}`);
  const found: [ReasonCode, string, Iterable<string>][] = [
    ['CHILD_WIDENS_ACTIONS', 'aars_actions', notIn(parent.aars_actions, child.aars_actions)],
    [
      'CHILD_WIDENS_RESOURCES',
      'resources',
      child.resources
        .filter((text) => !inherited.has(text))
        .filter((text) => {
          const inner = parsePattern(text);
          return !outer.some((pattern) => contains(pattern, inner));
        })
        .map((text) => `no resource of the parent covers ${text}`),
    ],
    ['CHILD_WIDENS_PURPOSES', 'purposes', notIn(parent.purposes, child.purposes)],
    ['CHILD_WIDENS_LIMITS', 'limits', widerLimits(parent.limits, child.limits)],
    ['CHILD_WIDENS_LIMITS', 'terms', looserTerms(parent, child)],
    ['CHILD_WIDENS_TIME', 'time', widerTime(parent, child)],
    ['CHILD_WIDENS_INSPECTION', 'inspection', widerInspection(parent, child)],
  ];
  for (const [code, field, details] of found) {
    for (const detail of details) yield { code, detail: `${field}: ${detail}`, grant: parent.authority_id };
  }
}

const lengthOf = (duration: string | undefined): number => (duration ? parseDuration(duration) : Infinity);

function* widerTime(parent: Statement, child: Statement): Generator<string> {
  if (Date.parse(child.expires_at) > Date.parse(parent.expires_at)) {
    yield `the child would outlive its parent, which expires at ${parent.expires_at}`;
  }
  if (parent.not_before && Date.parse(child.not_before ?? '') < Date.parse(parent.not_before)) {
    yield `the child would start before its parent, at ${parent.not_before}`;
  }
  const [outer = {}, inner = {}] = [parent.renewal, child.renewal];
  if (
    lengthOf(inner.interval) > lengthOf(outer.interval) ||
    lengthOf(inner.max_continuous_duration) > lengthOf(outer.max_continuous_duration) ||
    (outer.interval && outer.required !== false && inner.required === false) ||
    (outer.on_failure === 'request_new_authority' && inner.on_failure !== outer.on_failure)
  ) {
    yield "the renewal terms are looser than the parent's";
  }
}

function* widerInspection({ inspection: outer }: Statement, { inspection: inner }: Statement): Generator<string> {
  if (inner.ceiling > outer.ceiling) yield `the ceiling ${inner.ceiling} is above the parent's ${outer.ceiling}`;
  if (lengthOf(inner.retention) > lengthOf(outer.retention)) yield `retention is longer than ${outer.retention}`;
  if (inner.redisclosure && !outer.redisclosure) yield 'the parent forbids redisclosure';
  if (inner.training_use && !outer.training_use) yield 'the parent forbids training use';
  if (outer.purpose !== undefined && inner.purpose !== outer.purpose) yield "the purpose differs from the parent's";
}

function* looserTerms(parent: Statement, child: Statement): Generator<string> {
  const [asked = {}, kept = {}] = [parent.approval, child.approval];
  if (
    (asked.required && !kept.required) ||
    (asked.type && asked.type !== 'none' && kept.type !== asked.type) ||
    (kept.threshold ?? 1) < (asked.threshold ?? 1)
  ) {
    yield "the approval terms are looser than the parent's";
  }
  const [outer = {}, inner = {}] = [parent.assurance, child.assurance];
  if (
    (outer.step_up_required && !inner.step_up_required) ||
    (inner.freshness_seconds ?? Infinity) > (outer.freshness_seconds ?? Infinity) ||
    ((outer.authentication_profile ?? 'public') !== 'public' &&
      inner.authentication_profile !== outer.authentication_profile) ||
    inner.alternative_assurance?.some((offer) => !outer.alternative_assurance?.includes(offer))
  ) {
    yield "the assurance terms are looser than the parent's";
  }
}

/** A draft may repeat what Procura would write about its origin, but may not say anything else. */
function* laundering(parent: Statement, draft: ChildDraft): Generator<Reason> {
  const differs = (stated: unknown, actual: unknown) => stated !== undefined && canonical(stated) !== canonical(actual);
  const claims: [boolean, string][] = [
    [
      differs(draft.principal?.id, parent.principal.id) || differs(draft.principal?.type, parent.principal.type),
      `a child keeps its parent's principal, ${parent.principal.id}`,
    ],
    [
      draft.actor.id === parent.principal.id && draft.actor.id !== parent.actor.id,
      "a child's actor cannot be its principal: its calls would read as the principal's own",
    ],
    [differs(draft.relationship, 'delegated'), 'a child\'s relationship is "delegated"'],
    [differs(draft.parent_authority_id, parent.authority_id), 'parent_authority_id names another grant'],
    [Boolean(draft.delegation_chain?.length), 'Procura writes the delegation_chain. Leave it out.'],
    [
      differs(draft.authority_context_id, parent.authority_context_id),
      "a child stays in its parent's context, so it cannot state another authority_context_id",
    ],
  ];
  for (const [isFalse, detail] of claims) if (isFalse) yield { code: 'AUTHORITY_LAUNDERING', detail };
}
