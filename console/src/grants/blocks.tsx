import { useInfiniteQuery } from '@tanstack/react-query';
import type { Act, Block, BlockPage } from '../../../src/server/views/contract.ts';
import { get, post, route } from '../lib/api.ts';
import { SLOW_MS } from '../lib/queries.ts';
import { queryOf } from '../lib/router.tsx';
import { useSession } from '../lib/session.ts';
import { Confirm, type Entered, Input, Opens, Select } from '../parts/dialog.tsx';
import { Ago } from '../parts/figures.tsx';
import { Empty, Table } from '../parts/layout.tsx';
import { Loaded, NextPage } from '../parts/loaded.tsx';
import { spelled, Text } from '../parts/text.tsx';

const PATH = '/console/api/blocks';
const ROLES = { actor: 'Agent', principal: 'Principal' };

export const Reason = () => <Input name="reason" label="Reason" hint="Optional. It is kept as evidence." />;

export const reasonOf = ({ reason, isErased }: Act) =>
  reason === undefined ? isErased ? 'It was erased.' : 'None was given.' : <Text>{reason}</Text>;

/** With `actor` it blocks that agent, and otherwise it asks whom. */
export function BlockButton({ actor, when = true }: { actor?: string; when?: boolean }) {
  async function block(entered: Entered) {
    const party = actor ?? entered('party') ?? '';
    await post(route`/v1/${entered('role') ?? 'actor'}s/${party}/block`, { reason: entered('reason') });
    return `Blocked ${spelled(party)}`;
  }
  const { operates } = useSession();
  const title = `Block ${actor === undefined ? 'an agent or a principal' : spelled(actor)}`;
  return (
    <Opens name={actor === undefined ? 'Block someone' : 'Block agent'} when={operates && when}>
      {(close) => (
        <Confirm title={title} action="Block" isDangerous change={block} onClose={close}>
          <p>Its calls and its sub-agents’ are refused under every grant, new ones too, until you unblock it.</p>
          {actor === undefined && (
            <div className="pair">
              <Select name="role" label="Kind">
                {Object.entries(ROLES).map(([role, name]) => (
                  <option key={role} value={role}>
                    {name}
                  </option>
                ))}
              </Select>
              <Input name="party" label="Id" placeholder="agent:payables" pattern=".*\S.*" required />
            </div>
          )}
          <Reason />
        </Confirm>
      )}
    </Opens>
  );
}

export function Unblock({ role, party }: Pick<Block, 'role' | 'party'>) {
  async function unblock(entered: Entered) {
    await post(route`/v1/${role}s/${party}/unblock`, { reason: entered('reason') });
    return `Unblocked ${spelled(party)}`;
  }
  return (
    <Opens name="Unblock" when={useSession().operates}>
      {(close) => (
        <Confirm title={`Unblock ${spelled(party)}`} action="Unblock" change={unblock} onClose={close}>
          <p>Its grants that are in force can be used again at once.</p>
          <Reason />
        </Confirm>
      )}
    </Opens>
  );
}

export function Blocks() {
  const query = useInfiniteQuery({
    queryKey: [PATH],
    queryFn: ({ pageParam }) => get<BlockPage>(PATH + queryOf({ after: pageParam })),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: ({ after }) => after,
    refetchInterval: SLOW_MS,
  });
  return (
    <Loaded query={query}>
      {({ pages }) =>
        pages[0]?.blocks.length === 0 ? (
          <Empty icon="shield" title="This tenant has blocked nobody">
            <p>A block keeps an agent or a principal out, whatever grants they have or get.</p>
          </Empty>
        ) : (
          <>
            <Table label="Blocks" columns={['Blocked', 'By', 'Reason', 'Actions']}>
              {pages.flatMap(({ blocks }) => blocks).map(BlockRow)}
            </Table>
            <NextPage of={query}>Show more</NextPage>
          </>
        )
      }
    </Loaded>
  );
}

const BlockRow = ({ role, party, act }: Block) => (
  <tr key={`${role} ${party}`}>
    <td>
      <strong>
        <Text>{party}</Text>
      </strong>
      <small>{ROLES[role]}</small>
    </td>
    <td data-label="By">
      {act ? (
        <span>
          <Text>{act.by}</Text>, <Ago time={act.time} />
        </span>
      ) : (
        'See the archived evidence'
      )}
    </td>
    <td data-label="Reason">{act && reasonOf(act)}</td>
    <td>
      <Unblock role={role} party={party} />
    </td>
  </tr>
);
