/** What a record can be found by. The log's index and the test of each record that it finds both come from here. */
import { isList, isObject, type Json, valueAt } from '../../util/json.ts';
import { exactId } from '../grants/party.ts';
import { outcomeOf, type PolicyAnswer } from '../policy/change.ts';
import { type DecisionEntry, type EvidenceRecord, isDecision, type RecordedItem, resourcesOf } from './record.ts';
import { deedsOf } from './run.ts';

const MAX_RESOURCES = 64;

const KINDS = { allow: 'allow', approval: 'approval', deny: 'deny', failure: 'outage' } as const;

export const DECISION_KINDS = Object.values(KINDS);

/** An outage is a refusal because something failed. Invalid and repeated calls count as `deny`. */
export type DecisionKind = (typeof DECISION_KINDS)[number];

export const kindOf = (answer: Omit<PolicyAnswer, 'rules'>): DecisionKind => KINDS[outcomeOf(answer)];

/** What is said of these can name another principal's call or grant. */
const ABOUT_OTHERS: readonly string[] = ['CONFUSED_DEPUTY', 'CROSS_PRINCIPAL_LEAKAGE', 'DUPLICATE_REQUEST'];

/** The reasons that its principal may read. The detail of an outage is the error of one of the operator's own systems. */
export function ownReasons(decision: DecisionEntry): readonly string[] {
  const { reasonCodes } = decision.observed ?? decision;
  const isOthers = kindOf(decision) === 'outage' || reasonCodes.some((code) => ABOUT_OTHERS.includes(code));
  return isOthers ? [] : (decision.reasons ?? []);
}

/** The values of a decision's business key, in their declared order: once, or once for each item of a batch. */
export function businessKeysOf({ keyArgs = [], each, args, items }: DecisionEntry): (Json | undefined)[][] {
  if (keyArgs.length === 0) return [];
  const paths = keyArgs.map((name) => name.split('.'));
  const given = each === undefined ? [args] : (valueAt(args, each.split('.')) ?? items?.map(() => null));
  const inFacts = ([first, ...path]: string[], index: number) =>
    first === 'facts' ? valueAt(items?.[index]?.facts, path) : undefined;
  return isList(given) ? given.map((own, at) => paths.map((path) => inFacts(path, at) ?? valueAt(own, path))) : [];
}

/** A refused call may have had anything in the place of a key. */
export function keyParts(decision: DecisionEntry): string[] {
  const parts: string[] = [];
  for (const key of businessKeysOf(decision))
    for (const part of key) if (part !== undefined && !isList(part) && !isObject(part)) parts.push(String(part));
  return parts;
}

export const indexedResources = (items?: readonly RecordedItem[]): string[] =>
  resourcesOf(items).slice(0, MAX_RESOURCES);

/** Where a policy in shadow would have decided otherwise. */
export interface ShadowDifference {
  readonly change: string;
  readonly tool: string;
  readonly from: DecisionKind;
  readonly to: DecisionKind;
}

export function differenceOf(record: DecisionEntry): ShadowDifference | undefined {
  const { shadow, tool, decided = record } = record;
  return shadow && { change: shadow.change, tool, from: kindOf(decided), to: kindOf(shadow) };
}

type Values = string | readonly string[] | undefined;

const member = (name: string) => (record: EvidenceRecord) => {
  const value: unknown = Reflect.get(record, name);
  return typeof value === 'string' ? value : undefined;
};

const ofDecision = (valuesOf: (decision: DecisionEntry) => Values) => (record: EvidenceRecord) =>
  isDecision(record) ? valuesOf(record) : undefined;

/** Stores hold what these gave. To change one, have an upgrade clear the index. */
const FIELDS = {
  type: ({ type }) => type,
  decisionId: member('decisionId'),
  approvalId: member('approvalId'),
  actor: ({ actor }) => actor,
  principal: ({ principal }) => (typeof principal === 'string' ? exactId(principal) : undefined),
  /** This grant alone. */
  grant: ({ grant }) => grant,
  /** This grant, and those delegated from it. */
  under: ({ grant, chain = [] }) => (typeof grant !== 'string' || chain.includes(grant) ? chain : [...chain, grant]),
  tool: member('tool'),
  effect: member('effect'),
  /** A decision's kind, or the state to which a call moved. */
  outcome: (record) => (isDecision(record) ? kindOf(record) : record.type === 'transition' ? record.state : undefined),
  rule: ofDecision(({ rules }) => rules),
  /** The value of any one argument of a business key. */
  key: ofDecision(keyParts),
  resource: ofDecision(({ items }) => indexedResources(items)),
  /** Whether observe mode let it through. */
  observed: ofDecision(({ observed }) => (observed ? 'true' : 'false')),
  /** The decision of the payment that it gives back. */
  refunds: member('refunds'),
  run: member('run'),
  deed: deedsOf,
  askedIn: member('askedIn'),
  /** The approval whose own record it is. One that stands is also named by any number of decisions. */
  ofApproval: (record) => (isDecision(record) ? undefined : member('approvalId')(record)),
  hasApproval: ofDecision(({ approvalId }) => (approvalId === undefined ? undefined : 'true')),
} satisfies Record<string, (record: EvidenceRecord) => Values>;

export type Field = keyof typeof FIELDS;

export const EVERY_FIELD = Object.entries(FIELDS) as [Field, (record: EvidenceRecord) => Values][];

/** A record is selected if it has one of the values of each field that is given. */
export type Terms = { readonly [Name in Field]?: Values };

/** One field of a selection, with its values as the index spells them. */
export type Clause = readonly [field: Field, values: readonly string[]];

export const clausesOf = (terms: Terms): Clause[] =>
  EVERY_FIELD.flatMap(([field]): Clause[] => {
    const values = terms[field];
    if (values === undefined) return [];
    return [[field, [values].flat().map((value) => (field === 'principal' ? exactId(value) : value))]];
  });

export const meets = (record: EvidenceRecord, clauses: readonly Clause[]): boolean =>
  clauses.every(([field, wanted]) => {
    const own: Values = FIELDS[field](record);
    return Array.isArray(own) ? own.some((value) => wanted.includes(value)) : wanted.includes(own as string);
  });
