/** A model that repeats an approved call often rewords it, and would then ask its person again and again. */

import type { Tenant } from '../deployment/tenant.ts';
import { stateAt } from '../ledger/approvals.ts';
import { type Approval, argsOf } from '../ledger/rows/approvals.ts';
import { approvedKey } from '../ledger/rows/lookups.ts';
import { canonical, type JsonObject, valueAt } from '../util/json.ts';

/** Of the grant's unused approvals. The store also bounds a page's bytes. */
const MAX_READ = 128;
const MAX_COMPARED = 8;
const MAX_NAMED = 8;
const MAX_NAME_LENGTH = 64;

/** Both have their secrets redacted, so no difference can test a guess at one. */
function differences(own: JsonObject, approved: JsonObject): string[] {
  const textAt = (args: JsonObject, name: string) =>
    Object.hasOwn(args, name) ? canonical(valueAt(args, [name])) : '';
  return Object.keys({ ...own, ...approved }).filter((name) => textAt(own, name) !== textAt(approved, name));
}

/** What to tell an agent whose request waits, if another of its own for that tool is approved and unused. It has no values. */
export async function nearMissOf(tenant: Tenant, pending: Approval): Promise<string> {
  const key = approvedKey({ chain: pending.chain });
  const open = await tenant.approvals({ table: 'approvals', by: 'prefix', key, limit: MAX_READ });
  const approved = open.filter(
    (each) =>
      stateAt(each, tenant.store.nowMs()) === 'approved' &&
      (['tool', 'grant', 'actor', 'run', 'context'] as const).every((field) => each[field] === pending[field]),
  );
  if (approved.length === 0) return '';
  const own = argsOf(pending);
  const [nearest] = approved
    .sort((a, b) => b.seq - a.seq)
    .slice(0, MAX_COMPARED)
    .map((each) => ({ id: each.id, names: differences(own, argsOf(each)) }))
    .filter(({ names }) => names.length > 0)
    .sort((a, b) => a.names.length - b.names.length);
  if (!nearest) return '';
  const { id, names } = nearest;
  const listed = names.slice(0, MAX_NAMED).map((name) => JSON.stringify(name.slice(0, MAX_NAME_LENGTH)));
  const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : '';
  return ` Your request ${id} is approved, but this call differs from it in ${listed.join(', ')}${more}. If you meant that one, repeat it exactly as it was.`;
}
