import type { Reading } from '../../../core/policy/lookback.ts';
import type { Offer } from '../../../engine/admin/approvals.ts';
import type { Answers, Said } from '../../../evidence/answers.ts';
import type { ChangedFacts } from '../../../evidence/changed-facts.ts';
import type { Precedent } from '../../../ledger/precedents.ts';
import type { Amount } from '../../../util/money.ts';
import type { Circumstances } from '../circumstances.ts';
import type { Earlier } from '../earlier.ts';
import type { FactChangeView, Field, Item } from '../fields.ts';
import type { Budget, GrantNode } from '../grants.ts';
import type { OutlookView } from '../outlook.ts';
import type { Rule } from '../rules.ts';
import type { Standable, StandingList } from '../standing.ts';

export type { Answers, OutlookView, Said, Standable, StandingList };

export interface InboxItem {
  approvalId: string;
  tool: string;
  principal: string;
  actor: string;
  grant: string;
  purpose?: string;
  /** The total in each currency. */
  money: Amount[];
  /** Above 1 for a batch. */
  itemCount: number;
  /** Its shell command, with secrets masked. The inbox may cut a long one, and the request's own page never does. */
  command?: string;
  /** The first few, and how many there are. */
  resources: readonly string[];
  resourceCount: number;
  /** The values of its business key, or of a batch's first. */
  key: string[];
  /** It resembles an earlier call or rejection. */
  mayRepeat: boolean;
  /** The names of the rules, grants and services that asked. */
  askedBy: string[];
  /** Of the terms that are furthest from being met. */
  progress: { have: number; need: number };
  needsPasskey: boolean;
  /** The viewer's approval would count, and is not yet given. */
  awaitsViewer: boolean;
  createdAt: string;
  expiresAt: string;
}

export interface Inbox {
  now: string;
  /** At most 500 of `total`. */
  approvals: InboxItem[];
  total: number;
}

export interface Ask {
  kind: 'rule' | 'grant' | 'service' | 'repeat';
  name: string;
  /** How the tool is new or has changed, if that is why a service asks. */
  change?: string;
  /** As it was when it asked. */
  rule?: Rule;
  quorum: number;
  approvers?: readonly string[];
  excludePrincipal: boolean;
  passkey: boolean;
  /** Those whose approval counts towards these terms. */
  approvedBy: string[];
  /** What the rule's `sum`, `count` and `changed` gave. */
  readings: (Reading & { item: number })[];
}

export interface ChainLink extends Omit<GrantNode, 'budgets'> {
  /** `request` and `after` are there for a pending or approved request in that currency. `after` may be negative. */
  budgets: (Budget & { request?: string; after?: string })[];
}

export interface ApprovalDetail extends InboxItem, Answers {
  /** An answer carries it. */
  digest: string;
  decisionId: string;
  /** Root first. The first actor acts for the principal, and each later one for the actor before it. */
  chain: ChainLink[];
  arguments: Field[];
  items: Item[];
  asks: Ask[];
  precedents: Precedent[];
  /** For those who may answer it. */
  changedFacts?: ChangedFacts;
  /** Since a person last saw them. */
  factChanges: FactChangeView[];
  circumstances: Circumstances;
  /** Why it was cancelled, as a clause. */
  cancelled?: string;
  supersededBy?: string;
  canRevoke: boolean;
  standing?: Standable;
  offers: Offer[];
  /** Present once it was approved to stand: what it covers until `expiresAt`, and how many calls it has covered. */
  stands?: {
    resources: readonly string[];
    calls?: number;
    amount?: Amount;
    used: number;
    run?: string;
    always?: boolean;
  };
  viewer: {
    canApprove: boolean;
    canReject: boolean;
    /** Why the viewer cannot approve, as a sentence. */
    why?: string;
    /** The viewer's approval needs a passkey to count in full. */
    needsPasskey: boolean;
  };
  earlier: Earlier | null;
}
