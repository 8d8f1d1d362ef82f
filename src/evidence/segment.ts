import { outcomeOf, type PolicyAnswer } from '../core/policy/change.ts';
import {
  type ChangeEntry,
  type DecisionEntry,
  type EvidenceRecord,
  isDecision,
  resourcesOf,
} from '../core/records/record.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { getOrInsert } from '../util/cache.ts';
import { DECISIONS, readPages } from './log.ts';

const MAX_RESOURCES = 64;

const LISTED = [
  ...DECISIONS,
  'inspection.granted',
  'inspection.refused',
  'policy.signed',
  'policy.released',
  'policy.rolled_back',
] as const;

const KINDS = { allow: 'allow', approval: 'approval', deny: 'deny', failure: 'outage' } as const;

/** An outage is a refusal because something failed. Invalid and repeated calls count as `deny`. */
export type DecisionKind = (typeof KINDS)[keyof typeof KINDS];

export const kindOf = (answer: Omit<PolicyAnswer, 'rules'>): DecisionKind => KINDS[outcomeOf(answer)];

/** What a record says, as far as a search can ask. */
export type What =
  | {
      readonly type: 'decision';
      readonly kind: DecisionKind;
      readonly tool: string;
      readonly hasApproval: boolean;
      readonly isEvaluation: boolean;
      readonly isObserved: boolean;
      readonly shadow: { readonly change: string; readonly from: DecisionKind; readonly to: DecisionKind } | undefined;
    }
  | { readonly type: 'inspection' | 'policy' };

export interface Who {
  readonly principal: string | undefined;
  readonly actor: string | undefined;
  readonly chain: readonly string[];
}

/** FNV-1a. It only narrows a search: whatever it finds is read from the store and compared. */
export function fingerprint(text: string): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return hash >> 1;
}

export const resourcePrints = (resources: readonly string[]): number[] =>
  resources.slice(0, MAX_RESOURCES).map(fingerprint);

/** A column that keeps each distinct value once. */
class Column<Value> {
  readonly values: Value[] = [];
  /** For each entry, its place in `values`. */
  readonly codes: number[] = [];
  bytes = 0;
  readonly #known = new Map<string, number>();

  push(value: Value): void {
    const key = JSON.stringify(value);
    const code = getOrInsert(this.#known, key, () => {
      this.bytes += 200 + 3 * key.length;
      return this.values.push(value) - 1;
    });
    this.codes.push(code);
  }

  at(entry: number): Value {
    return this.values[this.codes[entry] as number] as Value;
  }
}

export function whatOf(record: EvidenceRecord): What {
  if (!isDecision(record)) return { type: record.type.startsWith('policy.') ? 'policy' : 'inspection' };
  const { type, tool, approvalId, decided, observed, shadow } = record;
  return {
    type: 'decision',
    kind: kindOf(record),
    tool,
    hasApproval: approvalId !== undefined,
    isEvaluation: type === 'evaluation',
    isObserved: observed !== undefined,
    shadow: shadow && { change: shadow.change, from: kindOf(decided ?? record), to: kindOf(shadow) },
  };
}

export const whoOf = ({ principal, actor, grant, chain }: DecisionEntry | ChangeEntry): Who => ({
  principal,
  actor,
  chain: chain ?? (grant === undefined ? [] : [grant]),
});

/** A stretch of a tenant's log in a few numbers for each record that a page can list. Entries are only ever appended. */
export class Segment {
  readonly seqs: number[] = [];
  readonly timesMs: number[] = [];
  /** Fingerprints of decision ids. */
  readonly ids: number[] = [];
  readonly what = new Column<What>();
  readonly who = new Column<Who>();
  /** The `seq` up to which it has read. */
  end: number;
  readonly #resources: number[] = [];
  readonly #resourceStarts: number[] = [];
  #reading: Promise<void> | undefined;

  constructor(start: number) {
    this.end = start;
  }

  /** An estimate, for the cache. */
  get bytes(): number {
    return 1024 + 10 * (6 * this.seqs.length + this.#resources.length) + this.what.bytes + this.who.bytes;
  }

  resourcesAt(entry: number): number[] {
    return this.#resources.slice(this.#resourceStarts[entry], this.#resourceStarts[entry + 1]);
  }

  /** Reads on to `end`. Requests that come together share one reading. */
  async extend(tenant: Tenant, end: number): Promise<void> {
    while (this.end < end) {
      this.#reading ??= this.#read(tenant, end).finally(() => {
        this.#reading = undefined;
      });
      await this.#reading;
    }
  }

  async #read(tenant: Tenant, end: number): Promise<void> {
    for await (const { records, reached } of readPages(tenant, { types: LISTED, from: this.end, end })) {
      for (const record of records) this.#add(record);
      this.end = reached;
    }
  }

  #add(record: EvidenceRecord): void {
    const decision = isDecision(record) ? record : undefined;
    this.seqs.push(record.seq);
    this.timesMs.push(Date.parse(record.time));
    this.ids.push(decision ? fingerprint(decision.decisionId) : 0);
    this.what.push(whatOf(record));
    this.who.push(whoOf(record as ChangeEntry));
    this.#resourceStarts.push(this.#resources.length);
    this.#resources.push(...resourcePrints(resourcesOf(decision?.items)));
  }
}
