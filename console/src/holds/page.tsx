import type { Amount } from '../../../src/server/views/contract.ts';
import { post, route } from '../lib/api.ts';
import { counted, inWords } from '../lib/format.ts';
import { totals } from '../lib/money.ts';
import { useRead } from '../lib/queries.ts';
import { Link, pathTo } from '../lib/router.tsx';
import { useSession } from '../lib/session.ts';
import { type Row, useSteady } from '../lib/steady.ts';
import { Choice, Confirm, type Entered, Lines, Opens } from '../parts/dialog.tsx';
import { Ago, Amounts, Instant } from '../parts/figures.tsx';
import { Badge, Card, Empty, Field, Fields, PageHead, Table } from '../parts/layout.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { Text } from '../parts/text.tsx';
import { Chips, useFolded } from '../parts/value.tsx';

/** An element of `GET /v1/holds`. */
interface Hold {
  holdId: string;
  decisionId: string;
  cause: string;
  since: string;
  tool: string;
  actor: string;
  principal: string;
  resources: string[];
  money: Amount[];
  args: Record<string, unknown>;
  idempotencyKey: string;
  reference?: string;
}

const CAUSES: Record<string, string> = {
  pending: 'Pending at its provider',
  unclear_reply: 'The reply did not say',
  error_reply: 'The tool gave an error',
  timeout: 'No answer in time',
  cancelled: 'Cancelled after it left',
  lost: 'The connection was lost',
  crash: 'The process ended',
};

const keyOf = ({ args }: Hold): string[] =>
  Object.entries(args).map(([name, value]) => `${name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`);

export function HoldsPage() {
  const query = useRead<Hold[]>('/v1/holds');
  return (
    <>
      <PageHead
        title="Holds"
        about="Calls that are pending, or may have taken effect. Their money stays held until their provider says, or you do."
      />
      <Loaded query={query}>{(holds) => <Holds holds={holds} />}</Loaded>
    </>
  );
}

function Holds({ holds }: { holds: Hold[] }) {
  const { rows } = useSteady(holds, ({ holdId }) => holdId);
  const [shown, more] = useFolded(rows, 100);
  if (rows.length === 0) {
    return (
      <div className="card">
        <Empty icon="check" title="Nothing is on hold">
          <p>If a payment times out or its answer is lost, it waits here, and cannot be sent twice.</p>
        </Empty>
      </div>
    );
  }
  return (
    <Card
      title={counted(holds.length, 'hold')}
      aside={<Amounts amounts={totals(holds.flatMap(({ money }) => money))} />}
    >
      <Table label="Holds" columns={['Call', 'Business key', 'Why it is held', 'Amount', 'Actions']}>
        {shown.map((row) => (
          <HoldRow key={row.id} row={row} />
        ))}
      </Table>
      {more && <p className="card-note">{more}</p>}
    </Card>
  );
}

function HoldRow({ row: { item: hold, isGone } }: { row: Row<Hold> }) {
  const { operates } = useSession();
  return (
    <tr className={isGone ? 'gone' : undefined}>
      <td>
        <Link to={pathTo('activity', hold.decisionId)}>
          <Text>{hold.tool}</Text>
        </Link>
        <small>
          <Text>{hold.actor}</Text> for <Text>{hold.principal}</Text>
        </small>
      </td>
      <td data-label="Key">
        <Chips items={keyOf(hold)} />
      </td>
      <td data-label="Why">
        <span>
          {CAUSES[hold.cause] ?? inWords(hold.cause)}
          <small>
            <Ago time={hold.since} />
          </small>
        </span>
      </td>
      <td data-label="Amount" className="figure">
        <Amounts amounts={hold.money} />
      </td>
      <td className="actions">
        {isGone && <Badge tone="plain">Settled</Badge>}
        <Opens name="Reconcile" when={!isGone && operates}>
          {(close) => <Reconcile hold={hold} onClose={close} />}
        </Opens>
      </td>
    </tr>
  );
}

function Reconcile({ hold, onClose }: { hold: Hold; onClose(): void }) {
  async function reconcile(entered: Entered) {
    const verb = entered('outcome') as string;
    await post(route`/v1/holds/${hold.holdId}/${verb}`, { reason: entered('reason') ?? '' });
    return verb === 'commit' ? 'Hold committed' : 'Hold released';
  }
  return (
    <Confirm title="Reconcile this hold" action="Reconcile" change={reconcile} onClose={onClose}>
      <Fields>
        <Field name="Call">
          <Text>{hold.tool}</Text> <Amounts amounts={hold.money} />
        </Field>
        <Field name="Resources">
          <Chips items={hold.resources} />
        </Field>
        <Field name="Business key">
          <Chips items={keyOf(hold)} />
        </Field>
        <Field name="Held since">
          <Instant time={hold.since} />
        </Field>
        <Field name="Provider’s reference">{hold.reference && <Text mono>{hold.reference}</Text>}</Field>
        <Field name="Idempotency key">
          <Text mono>{hold.idempotencyKey}</Text>
        </Field>
      </Fields>
      <fieldset className="options">
        <legend>What does the system of record show?</legend>
        <Choice
          type="radio"
          name="outcome"
          value="commit"
          required
          label="It took effect"
          hint="Commit: the money counts as spent, and the call cannot be repeated."
        />
        <Choice
          type="radio"
          name="outcome"
          value="release"
          required
          label="It had no effect"
          hint="Release: the money is free again, and the agent may repeat the call."
        />
      </fieldset>
      <Lines name="reason" label="Reason" hint="What you checked. It is kept as evidence." required />
    </Confirm>
  );
}
