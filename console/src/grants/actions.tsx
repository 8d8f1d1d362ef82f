import { isSameParty } from '../../../src/core/grants/party.ts';
import type { GrantNode, OpenCall, ReachPreview } from '../../../src/server/views/contract.ts';
import { post, route } from '../lib/api.ts';
import { counted } from '../lib/format.ts';
import { totals } from '../lib/money.ts';
import { useRead } from '../lib/queries.ts';
import { useSession } from '../lib/session.ts';
import { Confirm, type Entered, Input, Opens } from '../parts/dialog.tsx';
import { Amounts } from '../parts/figures.tsx';
import { Field, Fields } from '../parts/layout.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { spelled } from '../parts/text.tsx';
import { Chips } from '../parts/value.tsx';
import { Issue } from './issue.tsx';
import { isInForce } from './tree.tsx';

const CHANGES = {
  Suspend: { done: 'suspended', about: 'Calls under these grants are refused until you resume it.' },
  Resume: {
    done: 'resumed',
    about: 'Calls are allowed again under these grants, unless one is suspended in its own right.',
  },
  Revoke: { done: 'revoked', about: 'Calls under these grants are refused for good. This cannot be undone.' },
};

type Changing = { id: string; onClose(): void };

const Reason = () => <Input name="reason" label="Reason" hint="Optional. It is kept as evidence." />;

export function Actions({ grant }: { grant: GrantNode }) {
  const { id: viewer, operates } = useSession();
  const { id, status, statusFrom, canDelegate, principal } = grant;
  const change = (name: keyof typeof CHANGES, when: boolean, look = '') => (
    <Opens name={name} look={look} when={when}>
      {(close) => <Change name={name} id={id} onClose={close} />}
    </Opens>
  );
  // An expired grant can be renewed, so it is still worth revoking.
  const mayRevoke = (operates || isSameParty(viewer, principal.id)) && (isInForce(grant) || status === 'expired');
  return (
    <div className="buttons">
      <Opens name="Delegate" when={operates && status === 'active' && canDelegate}>
        {(close) => <Issue parent={grant} onClose={close} />}
      </Opens>
      <Opens name="Renew" when={operates && (status === 'active' || status === 'expired')}>
        {(close) => <Renew id={id} onClose={close} />}
      </Opens>
      {change('Suspend', operates && status === 'active')}
      {change('Resume', operates && status === 'suspended' && !statusFrom)}
      {change('Revoke', mayRevoke, 'wary')}
    </div>
  );
}

function Calls({ name, calls, fate }: { name: string; calls: Pick<OpenCall, 'money'>[]; fate: string }) {
  const money = totals(calls.flatMap((call) => call.money));
  if (calls.length === 0) return <Field name={name}>None</Field>;
  return (
    <Field name={name}>
      {calls.length} {fate}
      {money.length > 0 && ', for '}
      <Amounts amounts={money} />
    </Field>
  );
}

function Change({ name, id, onClose }: Changing & { name: keyof typeof CHANGES }) {
  const reach = useRead<ReachPreview>(route`/console/api/grants/${id}/reach`);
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
        {({ grants, approvals, inFlight, holds }) => {
          const reached = grants.filter((grant) => grant.id === id || isInForce(grant));
          return (
            <div className="rule">
              <strong>It reaches {counted(reached.length, 'grant')}</strong>
              <Chips items={reached.map((grant) => grant.id)} />
              {name !== 'Resume' && (
                <Fields>
                  <Calls name="Approvals" calls={approvals} fate="will be cancelled" />
                  <Calls name="In flight" calls={inFlight} fate="may still arrive" />
                  <Calls name="Holds" calls={holds} fate="will stay held" />
                </Fields>
              )}
            </div>
          );
        }}
      </Loaded>
      <Reason />
    </Confirm>
  );
}

function Renew({ id, onClose }: Changing) {
  async function renew(entered: Entered) {
    await post(route`/v1/grants/${id}/renew`, { for: entered('for'), reason: entered('reason') });
    return 'Grant renewed';
  }
  return (
    <Confirm title={`Renew ${spelled(id)}`} action="Renew" change={renew} onClose={onClose}>
      <p>It keeps its spending, and cannot outlast its parent.</p>
      <Input name="for" label="Valid for" hint="From now, such as 8h or 30d." required />
      <Reason />
    </Confirm>
  );
}
