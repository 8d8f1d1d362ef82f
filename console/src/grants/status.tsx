/** Why a grant cannot be used, and who decided that. */
import type { Act, GrantDetail, GrantRow, Halt } from '../../../src/server/views/contract.ts';
import { SLOW_MS, useRead } from '../lib/queries.ts';
import { Instant } from '../parts/figures.tsx';
import { Notice } from '../parts/layout.tsx';
import { GrantLink } from '../parts/links.tsx';
import { Text } from '../parts/text.tsx';
import { reasonOf, Unblock } from './blocks.tsx';

const ByWhom = ({ act }: { act: Act }) => (
  <>
    <p>
      By <Text>{act.by}</Text>, on <Instant time={act.time} />.
    </p>
    {act.replacedBy ? (
      <p>
        Replaced by <GrantLink id={act.replacedBy} />.
      </p>
    ) : (
      <p>Reason: {reasonOf(act)}</p>
    )}
  </>
);

export function Status({ chain, stop, blocks }: GrantDetail) {
  const { status, statusFrom, endsAt, startsAt } = chain.at(-1) as GrantRow;
  const because = (state: string) =>
    statusFrom && (
      <p>
        That is because <GrantLink id={statusFrom} />, above it, was {state}.
      </p>
    );
  return (
    <>
      {stop && (
        <Notice tone="plain" title={status === 'suspended' ? 'It is suspended' : `It was ${status}`}>
          {because(stop.state)}
          {stop.act ? <ByWhom act={stop.act} /> : <p>Who did that, when and why is in the archived evidence.</p>}
        </Notice>
      )}
      {status === 'expired' && (
        <Notice tone="plain" title="Its time ran out">
          {because('not renewed')}
          It expired on <Instant time={endsAt} />.
        </Notice>
      )}
      {status === 'scheduled' && startsAt && (
        <Notice tone="info">
          Its calls are refused until it starts, on <Instant time={startsAt} />.
        </Notice>
      )}
      {blocks.map(({ role, party, isOwn, act }) => (
        <Notice
          key={`${role} ${party}`}
          tone="warn"
          title={
            <>
              <Text>{party}</Text> is blocked{!isOwn && ' in every tenant'}, so every call is refused
            </>
          }
        >
          {act && <ByWhom act={act} />}
          {isOwn ? <Unblock role={role} party={party} /> : 'Only the platform’s operator can end that.'}
        </Notice>
      ))}
    </>
  );
}

/** For every page. Resuming reaches all tenants, so it is not done from the console of one. */
export function Halted() {
  const { data } = useRead<Halt>('/console/api/halt', { everyMs: SLOW_MS });
  if (!data?.isHalted) return null;
  const { lostSince, lostUntil } = data;
  return (
    <Notice tone="bad" title="No call runs, because the store has gone back in time">
      <p>
        Payments and revocations may be missing from these pages
        {lostSince && (
          <>
            , from <Instant time={lostSince} />
          </>
        )}
        {lostUntil && (
          <>
            , until at least <Instant time={lostUntil} />
          </>
        )}
        . Revoking still works.
      </p>
      <p>
        Whoever runs the server should revoke again what was revoked, check what was paid, and then run{' '}
        <code>procura store resume --reason TEXT</code>
      </p>
    </Notice>
  );
}
