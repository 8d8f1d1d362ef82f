import type { HoldPage, HoldRow } from '../../../src/server/views/contract.ts';
import { counted, inWords } from '../lib/format.ts';
import { useRead } from '../lib/queries.ts';
import { Link, pathTo, queryOf, usePlace } from '../lib/router.tsx';
import { useSession } from '../lib/session.ts';
import { type Row, useSteady } from '../lib/steady.ts';
import { Opens } from '../parts/dialog.tsx';
import { Ago, Amounts } from '../parts/figures.tsx';
import { Badge, Card, Empty, PageHead, Table } from '../parts/layout.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { Text } from '../parts/text.tsx';
import { useFolded } from '../parts/value.tsx';
import { HeldItem, Reconcile } from './reconcile.tsx';

const CAUSES: Record<string, string> = {
  pending: 'Pending at its provider',
  unclear_reply: 'The reply did not say',
  error_reply: 'The tool gave an error',
  timeout: 'No answer in time',
  cancelled: 'Cancelled after it left',
  lost: 'The connection was lost',
  crash: 'The process ended',
};

const GROUPS = {
  unknown: {
    title: 'whose outcome is unknown',
    about: 'Each may have taken effect. Look it up in the system of record, and reconcile it.',
  },
  pending: {
    title: 'pending',
    about: 'The provider has accepted each, and has yet to say how it ends. Its word settles the hold.',
  },
};

const pageAt = (from: number) => pathTo('holds', undefined, { from: from > 0 ? String(from) : undefined });

export function HoldsPage() {
  const from = usePlace().params.get('from') ?? undefined;
  const query = useRead<HoldPage>(`/console/api/holds${queryOf({ from })}`);
  return (
    <>
      <PageHead
        title="Holds"
        about="Calls that are pending, or may have taken effect. Their money stays held until their provider says, or you do."
      />
      <Loaded query={query}>{(page) => <Holds key={from} page={page} from={Number(from ?? 0)} />}</Loaded>
    </>
  );
}

function Holds({ page, from }: { page: HoldPage; from: number }) {
  const { rows } = useSteady(page.holds, ({ holdId }) => holdId);
  const { unknown, pending, next } = page;
  if (rows.length + unknown.count + pending.count === 0) {
    return (
      <div className="card">
        <Empty icon="check" title="Nothing is on hold">
          <p>If a payment times out or its answer is lost, it waits here, and cannot be sent twice.</p>
        </Empty>
      </div>
    );
  }
  const isWhole = from === 0 && next === undefined;
  return (
    <div className="stack">
      {(['unknown', 'pending'] as const).map((group) => {
        const { count, money } = page[group];
        const own = rows.filter(({ item }) => (item.cause === 'pending') === (group === 'pending'));
        if (count + own.length === 0) return null;
        const title = `${counted(count, 'hold')} ${GROUPS[group].title}`;
        return (
          <Card key={group} title={title} aside={<Amounts amounts={money} />}>
            <p className="card-note">
              {GROUPS[group].about}{' '}
              {own.length === 0 && <Link to={pageAt(group === 'pending' ? unknown.count : 0)}>Show them</Link>}
            </p>
            {own.length > 0 && (
              <Table label={title} columns={['Call', 'Business key', 'Why it is held', 'Amount', 'Actions']}>
                {own.map((row) => (
                  <Hold key={row.id} row={row} gone={isWhole ? 'Settled' : 'No longer here'} />
                ))}
              </Table>
            )}
          </Card>
        );
      })}
      {!isWhole && (
        <nav className="buttons" aria-label="More holds">
          {from > 0 && (
            <Link to={pageAt(0)} className="button">
              First page
            </Link>
          )}
          {next !== undefined && (
            <Link to={pageAt(next)} className="button">
              Next page
            </Link>
          )}
        </nav>
      )}
    </div>
  );
}

/** `gone` is what can be said of one that has left the page. */
function Hold({ row: { item: hold, isGone }, gone }: { row: Row<HoldRow>; gone: string }) {
  const { operates } = useSession();
  const { items } = hold;
  const [shown, more] = useFolded(items, 3);
  return (
    <tr className={isGone ? 'gone' : undefined}>
      <td>
        <Link to={pathTo('activity', hold.holdId)}>
          <Text>{hold.tool}</Text>
        </Link>
        <small>
          <Text>{hold.actor}</Text> for <Text>{hold.principal}</Text>
        </small>
      </td>
      <td data-label="Key">
        <div className="held-items">
          {items.length > 1 && <small>A batch of {counted(items.length, 'item')}</small>}
          {shown.map((item, at) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: an item has no identity but its place
            <HeldItem key={at} hold={hold} item={item} />
          ))}
          {more}
        </div>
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
        <span>
          <Amounts amounts={hold.money} />
          {hold.refunds && <small>A refund</small>}
        </span>
      </td>
      <td className="actions">
        {isGone && <Badge tone="plain">{gone}</Badge>}
        <Opens name="Reconcile" when={!isGone && operates}>
          {(close) => <Reconcile hold={hold} onClose={close} />}
        </Opens>
      </td>
    </tr>
  );
}
