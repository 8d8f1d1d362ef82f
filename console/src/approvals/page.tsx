import { useEffect, useRef, useState } from 'react';
import type { Inbox, InboxItem } from '../../../src/server/views/contract.ts';
import { counted, grouped } from '../lib/format.ts';
import { totals } from '../lib/money.ts';
import { useRead } from '../lib/queries.ts';
import { Link, navigate, pathTo, usePlace } from '../lib/router.tsx';
import { type Row, useSteady } from '../lib/steady.ts';
import { Ago, Amounts } from '../parts/figures.tsx';
import { Back, Badge, Empty, PageHead } from '../parts/layout.tsx';
import { Tabs } from '../parts/links.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { Subject } from '../parts/subject.tsx';
import { Text } from '../parts/text.tsx';
import { useKeys } from './keys.tsx';
import { Request } from './request.tsx';
import { StandingList } from './standing-list.tsx';

export function ApprovalsPage() {
  const { id, params } = usePlace();
  const inbox = useRead<Inbox>('/console/api/approvals');
  return (
    <div className={id ? 'approvals opened' : 'approvals'}>
      <PageHead title="Approvals" about="Calls that a person must agree to before they run.">
        <Tabs
          page="approvals"
          views={[
            ['', 'Pending'],
            ['standing', 'Standing'],
          ]}
        />
      </PageHead>
      {params.get('view') === 'standing' ? (
        <StandingList />
      ) : (
        <Loaded query={inbox}>{(data) => <Pending inbox={data} id={id} />}</Loaded>
      )}
    </div>
  );
}

/** Keeps the viewer's place in the list: a request opens at its top, and the way back leads to its row. */
function usePlaceInList(id: string | undefined) {
  const list = useRef<HTMLElement>(null);
  const [firstId] = useState(id);
  const [hasMoved, setMoved] = useState(false);
  if (id !== firstId && !hasMoved) setMoved(true);
  useEffect(() => {
    const row = list.current?.querySelector<HTMLElement>('[aria-current]');
    if (!hasMoved) return;
    row?.scrollIntoView({ block: id ? 'nearest' : 'center' });
    if (id) scrollTo(0, 0);
    else row?.focus();
  }, [id, hasMoved]);
  return { list, takesFocus: hasMoved && id !== undefined };
}

function Pending({ inbox: { approvals, total }, id }: { inbox: Inbox; id: string | undefined }) {
  const { rows, tidy } = useSteady(approvals, ({ approvalId }) => approvalId);
  const [lastId, setLastId] = useState(id);
  if (id && id !== lastId) setLastId(id);
  const openId = id ?? (rows.find((row) => row.id === lastId) ?? rows[0])?.id;
  const { list, takesFocus } = usePlaceInList(id);
  const at = rows.findIndex((row) => row.id === openId);
  const others = [...rows.slice(at + 1), ...rows.slice(0, Math.max(at, 0))].filter(({ isGone }) => !isGone);
  const next = others.find(({ item }) => item.awaitsViewer);
  const opens = (row: Row<InboxItem> | undefined) => row && (() => navigate(pathTo('approvals', row.id)));
  useKeys({ j: opens(next ?? others[0]), k: opens(rows[at - 1]) });
  if (!openId) {
    return (
      <div className="card">
        <Empty icon="check" title="Nothing is waiting">
          <p>When a rule asks for a person’s approval, the request appears here.</p>
        </Empty>
      </div>
    );
  }
  return (
    <div className="split">
      <section ref={list} className="card inbox" aria-label="Inbox">
        <div className="card-head">
          <h2>{grouped(total)} pending</h2>
          {rows.some(({ isGone }) => isGone) ? (
            <button type="button" className="more" onClick={tidy}>
              Clear closed
            </button>
          ) : (
            total === approvals.length && <Amounts amounts={totals(approvals.flatMap(({ money }) => money))} />
          )}
        </div>
        <ul>
          {rows.map((row) => (
            <InboxRow key={row.id} row={row} isOpen={row.id === openId} />
          ))}
        </ul>
        {rows.length === 0 && <p className="card-note">Nothing is waiting.</p>}
        {total > approvals.length && <p className="card-note">These are the oldest {approvals.length}.</p>}
      </section>
      <div className="detail">
        <Back to={pathTo('approvals')}>All requests</Back>
        <Request key={openId} id={openId} turn={{ nextId: next?.id, takesFocus }} />
      </div>
    </div>
  );
}

function InboxRow({ row: { id, item, isGone }, isOpen }: { row: Row<InboxItem>; isOpen: boolean }) {
  const { tool, money, itemCount, key, mayRepeat, actor, progress, needsPasskey, createdAt } = item;
  return (
    <li className={isGone ? 'gone' : undefined}>
      <Link to={pathTo('approvals', id)} aria-current={isOpen || undefined}>
        <span className="spread">
          <strong className="clipped">
            <Text>{tool}</Text>
          </strong>
          <Amounts amounts={money} />
        </span>
        <span className="clipped muted">
          {itemCount > 1 ? (
            `A batch of ${counted(itemCount, 'item')}`
          ) : (
            <Subject command={item.command} resources={item.resources} />
          )}
        </span>
        {key.length > 0 && (
          <span className="clipped">
            <Text>{key.join(' · ')}</Text>
            {itemCount > 1 && ', …'}
          </span>
        )}
        <span className="spread meta">
          <span className="clipped">
            <Text>{actor}</Text> · <Ago time={createdAt} />
          </span>
          {isGone && <Badge tone="plain">Closed</Badge>}
          {!isGone && mayRepeat && <Badge tone="warn">Possible repeat</Badge>}
          {!isGone && needsPasskey && <Badge tone="info">Passkey</Badge>}
          {!isGone && progress.need > 1 && (
            <Badge tone="info">
              {progress.have} of {progress.need}
            </Badge>
          )}
        </span>
      </Link>
    </li>
  );
}
