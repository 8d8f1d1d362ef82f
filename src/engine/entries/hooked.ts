/** The same path for a tool that a client runs by itself, between a hook that asks and a hook that reports. */
import { ALWAYS_MS } from '../../core/policy/rules.ts';
import { partiesOf } from '../../core/records/record.ts';
import type { ToolRequest } from '../../core/request/request.ts';
import { leaveToClient } from '../../ledger/answer.ts';
import { codingGrant } from '../admin/coding-grants.ts';
import type { Call } from '../call.ts';
import type { Engine } from '../engine.ts';
import type { Outcome } from '../outcome.ts';
import { begin } from '../pipeline.ts';
import { admitRemotely, dispatchRemotely, type Handle, handleOf, settleRemotely } from './remote.ts';

export interface Admission {
  /** `done` means that the client may go on. Its value is what settles the call. */
  readonly outcome: Outcome<Handle>;
  /** Absent if the arguments could not be read. */
  readonly request: ToolRequest | undefined;
  /** Why rules ask about it, in their own words. */
  readonly concerns: readonly string[];
  /** Whoever sits at the client could give the approval that it needs: nothing names approvers, a quorum or a passkey. */
  readonly isForAnyone: boolean;
  /** An approval of it could stand for always. */
  readonly canStand: boolean;
}

export interface RunStart {
  readonly run: string;
  /** One that Procura knows, or else the name of the `program` in the sandbox. */
  readonly client?: string | undefined;
  readonly program?: string | undefined;
  readonly confined?: true;
}

/** What holds for a whole run is recorded once, and not with each of its calls. */
export async function recordRun({ tenant, config }: Engine, start: RunStart): Promise<void> {
  const grant = await tenant.grant(await codingGrant(tenant));
  await tenant.record({ type: 'run.started', ...partiesOf(grant), ...start, project: config.folder });
}

/** Steps 1 to 6, and 8 at once. */
export async function admitHooked(engine: Engine, call: Call): Promise<Admission> {
  let known: Omit<Admission, 'outcome'> = {
    request: undefined,
    concerns: [],
    isForAnyone: false,
    canStand: false,
  };
  const remote = { obligations: [], leavesAtOnce: true };
  const outcome = await begin(engine, { ...call, remote }, 'call', async (ctx): Promise<Outcome<Handle>> => {
    const ticket = await admitRemotely(ctx);
    const { asks = [], decision } = ctx.verdict ?? {};
    const rules = ctx.policy && 'rules' in ctx.policy ? ctx.policy.rules : [];
    known = {
      request: ctx.request,
      concerns: asks.map(
        ({ rule, grant }) =>
          rules.find(({ stated }) => stated.name === rule)?.stated.description ?? `Asked by ${rule ?? grant}.`,
      ),
      canStand: asks.every(({ standingMs }) => standingMs === ALWAYS_MS),
      // After the client's own prompt the call runs with no word to Procura, which could then meet no obligation.
      isForAnyone:
        !decision?.obligations.length &&
        asks.every((terms) => !terms.approvers && terms.quorum === 1 && !terms.passkey && !terms.excludePrincipal),
    };
    if ('status' in ticket) return ticket;
    const handle = handleOf(engine, ticket);
    const refusal =
      ticket.state === 'reserved' ? await dispatchRemotely(engine, handle, handle.inputDigest) : undefined;
    return refusal ?? { status: 'done', decisionId: ticket.id, message: 'The call may run.', value: handle };
  });
  return { ...known, outcome };
}

/** Step 9, as the client reports it. */
export const settleHooked = (
  engine: Engine,
  handle: Handle,
  ended: 'succeeded' | 'error_reply' | 'lost',
): Promise<void> => settleRemotely(engine, handle, { ended });

/** Takes a request out of the inbox once the client's own prompt has dealt with it. */
export async function closePrompted({ tenant }: Engine, approvalId: string, hasRun: boolean): Promise<void> {
  const approval = await tenant.row('approvals', approvalId);
  if (approval) await tenant.commit(leaveToClient(approval, hasRun));
}
