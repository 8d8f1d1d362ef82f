import type { StandingList as List } from '../../../src/server/views/contract.ts';
import { post, route } from '../lib/api.ts';
import { grouped } from '../lib/format.ts';
import { useRead } from '../lib/queries.ts';
import { Link, pathTo } from '../lib/router.tsx';
import { type Row, useSteady } from '../lib/steady.ts';
import { Confirm, type Entered, Input, Opens } from '../parts/dialog.tsx';
import { Amounts, TimeLeft } from '../parts/figures.tsx';
import { Badge, Empty, Table } from '../parts/layout.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { Resources } from '../parts/subject.tsx';
import { Text } from '../parts/text.tsx';

type Standing = List['approvals'][number];

export function End({ standing, expiresAt }: { standing: { run?: string; always?: boolean }; expiresAt: string }) {
  if (standing.always) return 'With the grant';
  return (
    <>
      <TimeLeft until={expiresAt} />
      {standing.run && <small> or with the run</small>}
    </>
  );
}

export function Revoke({ approval }: { approval: Pick<Standing, 'approvalId' | 'tool' | 'actor' | 'canRevoke'> }) {
  const { approvalId, tool, actor, canRevoke } = approval;
  async function revoke(entered: Entered) {
    await post(route`/v1/standing-approvals/${approvalId}/revoke`, { reason: entered('reason') });
    return 'Standing approval revoked';
  }
  return (
    <Opens name="Revoke" look="wary" when={canRevoke}>
      {(close) => (
        <Confirm title="Revoke this standing approval" action="Revoke" isDangerous change={revoke} onClose={close}>
          <p>
            It then covers no more calls of <Text>{tool}</Text> by <Text>{actor}</Text>.
          </p>
          <Input name="reason" label="Reason" hint="Optional. It is kept as evidence." />
        </Confirm>
      )}
    </Opens>
  );
}

export function StandingList() {
  const query = useRead<List>('/console/api/standing-approvals');
  return (
    <div className="card">
      <Loaded query={query}>{(list) => <Rows list={list} />}</Loaded>
    </div>
  );
}

function Rows({ list: { approvals, total } }: { list: List }) {
  const { rows } = useSteady(approvals, ({ approvalId }) => approvalId);
  if (rows.length === 0) {
    return (
      <Empty icon="repeat" title="No standing approvals">
        <p>Where a rule permits it, an approver can let similar calls through for a limited time or count.</p>
      </Empty>
    );
  }
  return (
    <>
      <Table label="Standing approvals" columns={['Tool', 'Covers', 'Given by', 'Calls', 'Ends', 'Actions']}>
        {rows.map((row) => (
          <StandingRow key={row.id} row={row} />
        ))}
      </Table>
      {total > approvals.length && (
        <p className="card-note">
          These are the newest {approvals.length} of {grouped(total)}.
        </p>
      )}
    </>
  );
}

function StandingRow({ row: { id, item, isGone } }: { row: Row<Standing> }) {
  const { tool, actor, givenBy, resources, resourceCount, upTo, used, calls, expiresAt } = item;
  return (
    <tr className={isGone ? 'gone' : undefined}>
      <td>
        <Link to={pathTo('approvals', id)}>
          <Text>{tool}</Text>
        </Link>
        <small>
          <Text>{actor}</Text>
        </small>
      </td>
      <td data-label="Covers">
        <div>
          <Resources uris={resources} />
          {resourceCount > resources.length && <small>and {grouped(resourceCount - resources.length)} more</small>}
          {upTo.length > 0 && (
            <small>
              Each call up to <Amounts amounts={upTo} />
            </small>
          )}
        </div>
      </td>
      <td data-label="Given by">
        <Text>{givenBy.join(', ')}</Text>
      </td>
      <td data-label="Calls">
        {grouped(used)} {calls !== undefined && `of ${grouped(calls)} `}used
      </td>
      <td data-label="Ends">
        {isGone ? <Badge tone="plain">Ended</Badge> : <End standing={item} expiresAt={expiresAt} />}
      </td>
      <td className="actions">
        <Revoke approval={{ ...item, canRevoke: item.canRevoke && !isGone }} />
      </td>
    </tr>
  );
}
