import { isSameParty } from '../../../src/core/grants/party.ts';
import type { GrantRow, Reached, ReachPreview } from '../../../src/server/views/contract.ts';
import { post, route } from '../lib/api.ts';
import { counted, grouped } from '../lib/format.ts';
import { totals } from '../lib/money.ts';
import { useRead } from '../lib/queries.ts';
import { useSession } from '../lib/session.ts';
import { Confirm, type Entered, Opens } from '../parts/dialog.tsx';
import { Amounts } from '../parts/figures.tsx';
import { Field, Fields } from '../parts/layout.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { spelled } from '../parts/text.tsx';
import { Chips } from '../parts/value.tsx';
import { BlockButton, Reason } from './blocks.tsx';
import { Issue } from './issue.tsx';
import { Renew } from './renew.tsx';
import { hasEnded } from './tree.tsx';

const CHANGES = {
  Suspend: { done: 'suspended', about: 'Calls under these grants are refused until you resume it.' },
  Resume: {
    done: 'resumed',
    about: 'Calls are allowed again under these grants, unless one is suspended in its own right.',
  },
  Revoke: { done: 'revoked', about: 'Calls under these grants are refused for good. This cannot be undone.' },
};

export function Actions({ grant }: { grant: GrantRow }) {
  const { id: viewer, operates } = useSession();
  const { id, status, statusFrom, canDelegate, principal, actor, blocked } = grant;
  const change = (name: keyof typeof CHANGES, when: boolean, look = '') => (
    <Opens name={name} look={look} when={when}>
      {(close) => <Change name={name} id={id} onClose={close} />}
    </Opens>
  );
  // An expired grant can be renewed, so it is still worth revoking.
  const isFinal = status === 'revoked' || status === 'superseded';
  return (
    <div className="buttons">
      <Opens name="Delegate" when={operates && canDelegate}>
        {(close) => <Issue parent={grant} onClose={close} />}
      </Opens>
      <Opens name="Renew" when={operates && !isFinal}>
        {(close) => <Renew grant={grant} onClose={close} />}
      </Opens>
      {change('Suspend', operates && !hasEnded(grant) && status !== 'suspended')}
      {change('Resume', operates && status === 'suspended' && !statusFrom)}
      <BlockButton actor={actor.id} when={!blocked.some(({ party }) => party === actor.id)} />
      {change('Revoke', (operates || isSameParty(viewer, principal.id)) && !isFinal, 'wary')}
    </div>
  );
}

function Calls({ name, calls, fate }: { name: string; calls: Reached; fate: string }) {
  const money = totals(calls.money);
  if (calls.count === 0 && !calls.isPartial) return <Field name={name}>None</Field>;
  return (
    <Field name={name}>
      {calls.isPartial && 'At least '}
      {grouped(calls.count)} {fate}
      {money.length > 0 && ', for '}
      <Amounts amounts={money} />
    </Field>
  );
}

function Change({ name, id, onClose }: { name: keyof typeof CHANGES; id: string; onClose(): void }) {
  const reach = useRead<ReachPreview>(route`/console/api/grants/${id}/reach`, { everyMs: 5000 });
  async function change(entered: Entered) {
    // Only the console's own route lets a principal revoke.
    const path =
      name === 'Revoke' ? route`/console/api/grants/${id}/revoke` : route`/v1/grants/${id}/${name.toLowerCase()}`;
    const { inFlight = [] } = await post<{ inFlight?: unknown[] }>(path, { reason: entered('reason') });
    const late = inFlight.length > 0 ? `. ${counted(inFlight.length, 'call')} had already left.` : '';
    return `Grant ${CHANGES[name].done}${late}`;
  }
  return (
    <Confirm
      title={`${name} ${spelled(id)}`}
      action={name}
      isDangerous={name !== 'Resume'}
      isReady={!reach.isPending}
      change={change}
      onClose={onClose}
    >
      <p>{CHANGES[name].about}</p>
      <Loaded query={reach}>
        {({ grants, isPartial, approvals, inFlight, holds }) => (
          <div className="rule">
            <strong>
              It reaches {isPartial && 'at least '}
              {counted(grants.length, 'grant')}
            </strong>
            <Chips items={grants} />
            {name !== 'Resume' && (
              <Fields>
                <Calls name="Approvals" calls={approvals} fate="will be cancelled" />
                <Calls name="In flight" calls={inFlight} fate="may still arrive" />
                <Calls name="Holds" calls={holds} fate="will stay held" />
              </Fields>
            )}
          </div>
        )}
      </Loaded>
      <Reason />
    </Confirm>
  );
}
