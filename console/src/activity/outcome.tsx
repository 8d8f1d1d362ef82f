import type { DecisionRow } from '../../../src/server/views/contract.ts';
import { KindBadge } from '../parts/badges.tsx';
import { Badge, type Tone } from '../parts/layout.tsx';

type Shown = readonly [name: string, tone: Tone];

const REQUESTS: Record<NonNullable<DecisionRow['request']>['status'], Shown> = {
  pending: ['Needs approval', 'info'],
  approved: ['Approved', 'good'],
  used: ['Approved', 'good'],
  rejected: ['Rejected', 'bad'],
  expired: ['Request expired', 'plain'],
  cancelled: ['Request closed', 'plain'],
};

const STATES: Record<NonNullable<DecisionRow['states']>[number], Shown | undefined> = {
  paid: undefined,
  pending: ['Pending', 'warn'],
  held: ['On hold', 'warn'],
  failed: ['Failed', 'plain'],
  reversed: ['Reversed', 'warn'],
  partly_refunded: ['Partly refunded', 'warn'],
  refunded: ['Refunded', 'warn'],
};

/** Whether its outcome can still change by itself, or by a person's answer. */
export const isOpen = ({ request, states = [], isRunning }: DecisionRow): boolean =>
  Boolean(isRunning) ||
  request?.status === 'pending' ||
  request?.status === 'approved' ||
  states.some((state) => state === 'held' || state === 'pending');

/** How a call was decided, and what has become of it. */
export function Outcome({ row: { kind, request, states = [], evaluation } }: { row: DecisionRow }) {
  const asked: Shown = request ? REQUESTS[request.status] : [evaluation ? 'Would ask' : 'Asked', 'plain'];
  const later = states.flatMap((state): Shown[] => {
    const [name, tone] = STATES[state] ?? [];
    return name && tone ? [[states.length > 1 ? `Some ${name.toLowerCase()}` : name, tone]] : [];
  });
  const isAsked = kind === 'approval' || request !== undefined;
  return (
    <span className="chips">
      {!isAsked && <KindBadge kind={kind} />}
      {(isAsked ? [asked] : later).map(([name, tone]) => (
        <Badge key={name} tone={tone}>
          {name}
        </Badge>
      ))}
    </span>
  );
}
