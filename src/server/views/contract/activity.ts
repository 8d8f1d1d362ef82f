import type { Why } from '../../../analysis/why.ts';
import type { DecisionKind } from '../../../core/records/terms.ts';
import type { DecisionRow } from '../activity.ts';
import type { Field, Item } from '../fields.ts';
import type { Rule } from '../rules.ts';

export interface StepReport {
  /** 1 to 9. */
  step: number;
  name: string;
  /** `skipped` had nothing to do, `waiting` is still open, and `not_reached` comes after a stop. */
  state: 'passed' | 'stopped' | 'skipped' | 'waiting' | 'not_reached';
  detail: string;
}

export interface DecisionDetail extends DecisionRow {
  /** One or two plain sentences. */
  summary: string;
  steps: StepReport[];
  codes: { code: string; meaning: string }[];
  /** What Procura said of each cause. */
  reasons: readonly string[];
  why: Why[];
  /** The rules that matched, as they were then. */
  matched: Rule[];
  /** Grant ids, root first. */
  chain: readonly string[];
  purpose?: string;
  riskClass?: string;
  policyDigest: string | null;
  /** Only those that a rule, a limit or the business key read. */
  arguments: Field[];
  items: Item[];
  transitions: { time: string; state: string; cause?: string; by?: string; reason?: string; reference?: string }[];
  /** What the policy in shadow would have said, where that differs. */
  shadow?: { version: number; change: string; kind: DecisionKind; rules: readonly string[] };
}
