/** The one grant of a project's coding agent, and the child that each of its sub-agents gets. */
import type { Statement } from '../../core/grants/statement.ts';
import { VERBS } from '../../core/grants/verbs.ts';
import { CODING_ACTOR } from '../../deployment/config/coding-agent.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { byId } from '../../ledger/books.ts';
import { everHeldKey } from '../../ledger/holders.ts';
import { ProcuraError, refusal } from '../../util/errors.ts';
import { digest } from '../../util/json.ts';
import { DAY_MS, formatInstant } from '../../util/time.ts';
import { Grants } from './grants.ts';
import { accountName } from './operator.ts';

const TERM_MS = 365 * DAY_MS;
/** Long enough for a session that is resumed, which brings its sub-agents back. */
const SUBAGENT_TERM_MS = 30 * DAY_MS;

/** The root grant that was issued to the coding agent last, in whatever state. An ended one never gives way to an older one. */
async function newest(tenant: Tenant): Promise<string | undefined> {
  const entries = await tenant.rows({ table: 'holdings', by: 'lookup', key: everHeldKey(CODING_ACTOR) });
  const roots = entries.flatMap(({ path }) => (path.length === 1 ? path : []));
  if (roots.length < 2) return roots[0];
  const grants = await tenant.rows(...roots.map((id) => byId('grants', id)));
  return grants.sort((a, b) => b.issuedAtSeq - a.issuedAtSeq)[0]?.id;
}

export async function codingGrant(tenant: Tenant): Promise<string> {
  const id = await newest(tenant);
  if (id) return id;
  throw refusal('GRANT_NOT_FOUND', 'the coding agent has no grant here.\nIssue one with "procura wrap".');
}

/** Issues the grant, if there has never been one or `anew` is set. So setting up again undoes no revocation. */
export async function ensureCodingGrant(tenant: Tenant, anew = false): Promise<Statement> {
  const grants = new Grants(tenant);
  const known = await newest(tenant);
  const old = known === undefined ? undefined : await grants.show(known);
  if (old && (!anew || old.revocation?.status === 'active')) return old;
  return grants.issue({
    authority_id: old || (await tenant.row('grants', 'coding-agent')) ? undefined : 'coding-agent',
    principal: `human:${accountName()}`,
    actor: CODING_ACTOR,
    // A grant never follows a folder that moves, so it is the policy that keeps the agent in its project.
    resources: ['**'],
    aars_actions: VERBS,
    delegation: { redelegation: true, max_depth: 1 },
    expires_at: formatInstant(tenant.store.nowMs() + TERM_MS),
  });
}

export interface Subagent {
  /** The client's own id for it. */
  readonly id: string;
  readonly type: string;
}

/** A sub-agent always has the same grant, so one that was revoked is not given another. */
export async function subagentGrant(
  tenant: Tenant,
  parent: string,
  run: string,
  { id, type }: Subagent,
): Promise<string> {
  const child = `sub-${digest([parent, run, id]).slice(-12)}`;
  if (await tenant.row('grants', child)) return child;
  const endMs = Date.parse((await tenant.grant(parent)).statement.expires_at);
  const draft = {
    authority_id: child,
    actor: `subagent:${type.replace(/[^\w.:-]+/g, '-').slice(0, 100) || 'general'}`,
    expires_at: formatInstant(Math.min(endMs, tenant.store.nowMs() + SUBAGENT_TERM_MS)),
  };
  try {
    await new Grants(tenant).delegate(parent, draft, { actor: CODING_ACTOR });
  } catch (error) {
    // Its first two calls may come at once.
    if (!(error instanceof ProcuraError && error.reasonCodes[0] === 'GRANT_ID_TAKEN')) throw error;
  }
  return child;
}
