import type { ApprovalDetail } from '../../../src/server/views/contract.ts';
import { HOUR_MS, MINUTE_MS } from '../../../src/util/time.ts';
import { post, route } from '../lib/api.ts';
import { grouped, linesOf, span } from '../lib/format.ts';
import { useRead } from '../lib/queries.ts';
import { Link, pathTo } from '../lib/router.tsx';
import { useSession } from '../lib/session.ts';
import { type Row, useSteady } from '../lib/steady.ts';
import { Confirm, type Entered, Input, Lines, Opens, Select } from '../parts/dialog.tsx';
import { TimeLeft } from '../parts/figures.tsx';
import { Badge, Empty, Notice, Table } from '../parts/layout.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { Resources } from '../parts/subject.tsx';
import { Text } from '../parts/text.tsx';

/** An element of `GET /v1/standing-approvals`. */
interface Standing {
  approvalId: string;
  tool: string;
  actor: string;
  answers: { by: string }[];
  standing: { resources: string[]; calls?: number; used: number; run?: string; always?: boolean };
  expiresAt: string;
}

const LENGTHS_MS = [15 * MINUTE_MS, HOUR_MS, 8 * HOUR_MS, 24 * HOUR_MS, 7 * 24 * HOUR_MS];

interface Giving {
  request: ApprovalDetail;
  give(terms: object): Promise<string>;
  onClose(): void;
}

export function GiveStanding({ request: { tool, actor, items, money, standing, offers }, give, onClose }: Giving) {
  const maxMs = offers.includes('always') ? undefined : standing?.maxMs;
  const lengths = maxMs ? [...LENGTHS_MS.filter((ms) => ms < maxMs), maxMs] : LENGTHS_MS;
  const change = (entered: Entered) =>
    give({
      for: `${entered('for')}ms`,
      calls: entered('calls') && Number(entered('calls')),
      amount: entered('amount'),
      resources: linesOf(entered('resources')),
    });
  return (
    <Confirm title="Give a standing approval" action="Approve" change={change} onClose={onClose}>
      <Notice tone="warn">
        <Text>{actor}</Text> may then call <Text>{tool}</Text> without asking, with any arguments that its grant and the
        policy allow.{money.length > 0 && ' A larger amount asks again.'}
        {items.some(({ facts }) => facts.length > 0) && ' A call with other facts than these asks again.'}
      </Notice>
      <div className="pair">
        <Select name="for" label="For" defaultValue={Math.min(HOUR_MS, maxMs ?? HOUR_MS)}>
          {lengths.map((ms) => (
            <option key={ms} value={ms}>
              {span(ms)}
            </option>
          ))}
        </Select>
        <Input name="calls" label="Calls at most" type="number" min={1} placeholder="No limit" />
      </div>
      {money.length === 1 && (
        <Input name="amount" label={`Each call up to, in ${money[0]?.currency}`} placeholder={money[0]?.amount} />
      )}
      <p>
        It covers <Resources uris={standing?.scope ?? []} />
      </p>
      <Lines
        name="resources"
        label="Wider resources"
        hint="Optional. One pattern a line: * is one segment, and a closing ** is all below."
      />
    </Confirm>
  );
}

const REACH = {
  run: { title: 'Approve for this run', until: 'for the rest of this session, and for a day at most' },
  always: { title: 'Always approve', until: 'in every session, for as long as its grant lasts' },
};

export function GiveLasting({ reach, request, give, onClose }: Giving & { reach: keyof typeof REACH }) {
  const { tool, command, standing, money } = request;
  return (
    <Confirm title={REACH[reach].title} action="Approve" change={() => give({ [reach]: true })} onClose={onClose}>
      <p>
        Calls of <Text>{tool}</Text> then pass without this question {REACH[reach].until}, for just these:
      </p>
      <Resources uris={standing?.scope ?? []} />
      <p className="muted">
        {command === undefined
          ? 'Their other arguments may differ.'
          : 'They may be part of a longer command, whose other parts are judged as usual.'}
        {money.length > 0 && ' A larger amount asks again.'} You can revoke it under Standing.
      </p>
    </Confirm>
  );
}

export function End({ standing, expiresAt }: { standing: { run?: string; always?: boolean }; expiresAt: string }) {
  if (standing.always) return 'With the grant';
  return (
    <>
      <TimeLeft until={expiresAt} />
      {standing.run && <small> or with the run</small>}
    </>
  );
}

export function StandingList() {
  const query = useRead<Standing[]>('/v1/standing-approvals');
  return (
    <div className="card">
      <Loaded query={query}>{(all) => <Rows all={all} />}</Loaded>
    </div>
  );
}

function Rows({ all }: { all: Standing[] }) {
  const { rows } = useSteady(all, ({ approvalId }) => approvalId);
  if (rows.length === 0) {
    return (
      <Empty icon="repeat" title="No standing approvals">
        <p>Where a rule permits it, an approver can let similar calls through for a limited time or count.</p>
      </Empty>
    );
  }
  return (
    <Table label="Standing approvals" columns={['Tool', 'Resources', 'Given by', 'Calls', 'Ends', 'Actions']}>
      {rows.map((row) => (
        <StandingRow key={row.id} row={row} />
      ))}
    </Table>
  );
}

function StandingRow({ row: { id, item, isGone } }: { row: Row<Standing> }) {
  const { tool, actor, answers, standing, expiresAt } = item;
  const mayRevoke = useSession().roles.some((role) => role !== 'auditor');
  async function revoke(entered: Entered) {
    await post(route`/v1/standing-approvals/${id}/revoke`, { reason: entered('reason') });
    return 'Standing approval revoked';
  }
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
      <td data-label="Resources">
        <Resources uris={standing.resources} />
      </td>
      <td data-label="Given by">
        <Text>{answers.map(({ by }) => by).join(', ')}</Text>
      </td>
      <td data-label="Calls">
        {grouped(standing.used)} {standing.calls !== undefined && `of ${grouped(standing.calls)} `}used
      </td>
      <td data-label="Ends">
        {isGone ? <Badge tone="plain">Ended</Badge> : <End standing={standing} expiresAt={expiresAt} />}
      </td>
      <td className="actions">
        <Opens name="Revoke" look="wary" when={mayRevoke && !isGone}>
          {(close) => (
            <Confirm title="Revoke this standing approval" action="Revoke" isDangerous change={revoke} onClose={close}>
              <p>
                The next call of <Text>{tool}</Text> by <Text>{actor}</Text> asks for approval again.
              </p>
              <Input name="reason" label="Reason" hint="Optional. It is kept as evidence." />
            </Confirm>
          )}
        </Opens>
      </td>
    </tr>
  );
}
