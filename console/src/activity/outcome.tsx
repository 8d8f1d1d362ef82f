import type { DecisionRow } from '../../../src/server/views/contract.ts';
import { KindBadge, REQUEST_TONES } from '../parts/badges.tsx';
import { Badge, type Tone } from '../parts/layout.tsx';
import { STATES } from '../payments/words.ts';

type Shown = readonly [name: string, tone: Tone];

const REQUESTS: Record<NonNullable<DecisionRow['request']>['status'], string> = {
  pending: 'Needs approval',
  approved: 'Approved',
  used: 'Approved',
  rejected: 'Rejected',
  expired: 'Request expired',
  cancelled: 'Request closed',
};

/** Whether its outcome can still change by itself, or by a person's answer. */
export const isOpen = ({ request, states = [], isRunning }: DecisionRow): boolean =>
  Boolean(isRunning) ||
  request?.status === 'pending' ||
  request?.status === 'approved' ||
  states.some((state) => state === 'held' || state === 'pending');

/** How a call was decided, and what has become of it. */
export function Outcome({ row: { kind, request, states = [], evaluation } }: { row: DecisionRow }) {
  const asked: Shown = request
    ? [REQUESTS[request.status], REQUEST_TONES[request.status]]
    : [evaluation ? 'Would ask' : 'Asked', 'plain'];
  const later = states.flatMap((state): Shown[] => {
    const { name, tone } = STATES[state];
    return state === 'paid' ? [] : [[states.length > 1 ? `Some ${name.toLowerCase()}` : name, tone]];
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
