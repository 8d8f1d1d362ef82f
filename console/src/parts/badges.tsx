import type { ApprovalDetail, DecisionKind, GrantStatus } from '../../../src/server/views/contract.ts';
import { inWords } from '../lib/format.ts';
import { Badge, type Tone } from './layout.tsx';

export const KINDS: Record<DecisionKind, { name: string; tone: Tone }> = {
  allow: { name: 'Allowed', tone: 'good' },
  approval: { name: 'Needs approval', tone: 'info' },
  deny: { name: 'Denied', tone: 'bad' },
  outage: { name: 'Outage', tone: 'warn' },
};

export const KIND_ORDER = Object.keys(KINDS) as DecisionKind[];

/** For a count of decisions, whose requests may have been answered since. */
export const countedAs = (kind: DecisionKind): string => (kind === 'approval' ? 'Asked' : KINDS[kind].name);

export const REQUEST_TONES: Record<ApprovalDetail['status'], Tone> = {
  pending: 'info',
  approved: 'good',
  used: 'good',
  rejected: 'bad',
  expired: 'plain',
  cancelled: 'plain',
};

export const KindBadge = ({ kind }: { kind: DecisionKind }) => (
  <Badge tone={KINDS[kind].tone}>{KINDS[kind].name}</Badge>
);

const STATUSES: Record<GrantStatus, Tone> = {
  active: 'good',
  scheduled: 'info',
  suspended: 'warn',
  blocked: 'bad',
  revoked: 'bad',
  expired: 'plain',
  superseded: 'plain',
};

export const GrantBadge = ({ status }: { status: GrantStatus }) => (
  <Badge tone={STATUSES[status]}>{status === 'scheduled' ? 'Not started' : inWords(status)}</Badge>
);
