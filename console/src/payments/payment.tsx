import type { PaymentRow } from '../../../src/server/views/contract.ts';
import { ApiError, post, route } from '../lib/api.ts';
import { grouped } from '../lib/format.ts';
import { Link, pathTo } from '../lib/router.tsx';
import { useSession } from '../lib/session.ts';
import { Button } from '../parts/button.tsx';
import { Choice, Confirm, type Entered, Lines } from '../parts/dialog.tsx';
import { Money } from '../parts/figures.tsx';
import { Badge, Field, Fields } from '../parts/layout.tsx';
import { GrantLink } from '../parts/links.tsx';
import { Subject } from '../parts/subject.tsx';
import { Text } from '../parts/text.tsx';
import { STATES, timeIn } from './words.ts';

/** By its business key, or else by what it touches. */
function Name({ row: { key, resources, money, tool } }: { row: PaymentRow }) {
  if (!money) return <i>Erased payment</i>;
  if (key.length === 0 && resources.length > 0) return <Subject resources={resources} />;
  return <Text>{key.join(', ') || tool}</Text>;
}

export function Payment({ row, timeZone, onReverse }: { row: PaymentRow; timeZone: string; onReverse(): void }) {
  const { operates } = useSession();
  const { time, state, kind, money, refunded, item, batch, reversal, approvers, reference, grant } = row;
  const { name, tone, about } = STATES[state];
  const canReverse = kind === 'payment' && money !== undefined && (state === 'paid' || state === 'partly_refunded');
  return (
    <tr>
      <td data-label="Date" className="when">
        <time dateTime={time}>{timeIn(timeZone, time)}</time>
      </td>
      <td className="name">
        <Link to={pathTo('activity', row.decisionId)}>
          <Name row={row} />
        </Link>
        <small>
          {kind === 'cost' && 'The cost of a call to '}
          <Text>{row.tool}</Text>
          {batch && `, item ${item} of ${grouped(batch.items)}`}
          {reference && <Text>{`, reference ${reference}`}</Text>}
        </small>
        {approvers.length > 0 && (
          <small>
            Approved by <Text>{approvers.join(', ')}</Text>
          </small>
        )}
      </td>
      <td data-label="Agent">
        <span>
          <Text>{row.actor}</Text>
          <small>
            for <Text>{row.principal}</Text>
            {grant && (
              <>
                , under <GrantLink id={grant} />
              </>
            )}
          </small>
        </span>
      </td>
      <td data-label="State">
        <span>
          <Badge tone={tone}>{name}</Badge>
          {about && <small>{about}</small>}
          {reversal && (
            <small>
              By {reversal.by ? <Text>{reversal.by}</Text> : 'its provider'}, {timeIn(timeZone, reversal.time)}
            </small>
          )}
          {state === 'partly_refunded' && refunded && (
            <small>
              <Money {...refunded} /> came back
            </small>
          )}
          {row.isRefunding && <small>A refund{batch && ' in its batch'} is under way</small>}
          {batch?.partly && <small>Its batch is partly {batch.partly}</small>}
        </span>
      </td>
      <td data-label="Amount" className="figure">
        {money ? <Money {...money} /> : <i className="muted">Erased</i>}
      </td>
      <td className="actions">{operates && canReverse && <Button onClick={onReverse}>Reverse</Button>}</td>
    </tr>
  );
}

export function Reverse({ row, onClose }: { row: PaymentRow; onClose(): void }) {
  const { decisionId, item, batch, money, reference } = row;
  async function reverse(entered: Entered) {
    const items = entered('items') === 'all' ? 'all' : item && [item];
    const body = { reason: entered('reason') ?? '', items };
    const { isRepeat } = await post<{ isRepeat?: true }>(route`/v1/payments/${decisionId}/reverse`, body);
    if (isRepeat) throw new ApiError(409, 'It had been reversed already. The list says by whom.');
    return items === 'all' ? 'Batch reversed' : 'Payment reversed';
  }
  return (
    <Confirm title="Reverse this payment" action="Reverse" isDangerous change={reverse} onClose={onClose}>
      <Fields>
        <Field name="Payment">
          <Name row={row} />
        </Field>
        <Field name="Amount">{money && <Money {...money} />}</Field>
        <Field name="Provider’s reference">{reference && <Text mono>{reference}</Text>}</Field>
      </Fields>
      <p>
        Do this only if it has failed or come back. It moves no money: its budgets get the amount back, and the agent
        may pay it again. It cannot be undone.
      </p>
      {batch && (
        <fieldset className="options">
          <legend>What failed?</legend>
          <Choice type="radio" name="items" value="one" defaultChecked label="Only this item" />
          <Choice type="radio" name="items" value="all" label={`All ${grouped(batch.items)} items of its batch`} />
        </fieldset>
      )}
      <Lines name="reason" label="Reason" hint="How you know. It is kept as evidence." required />
    </Confirm>
  );
}
