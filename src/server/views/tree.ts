/** The delegation tree, a page at a time. What one page reads does not grow with the number of grants. */
import * as z from 'zod';
import { statusOfChain } from '../../core/grants/chain.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { isByHand } from '../../engine/admin/templates.ts';
import { stateReads } from '../../ledger/force.ts';
import { branchKey, TREE } from '../../ledger/holders.ts';
import type { TreeEntry } from '../../ledger/rows/identity.ts';
import { pathKey } from '../../ledger/rows/lookups.ts';
import { strict } from '../../util/fields.ts';
import { fold } from '../../util/text.ts';
import { rowsOf, visibleGrant } from './grants.ts';
import { seesPrincipal, type Viewer } from './viewer.ts';

/** How many grants a page finds, and how many it has with their ancestors or descendants. */
const [FOUND, SHOWN] = [50, 100];
/** To find them, it looks at no more than this many entries, and at the states of this many. */
const [MAX_ENTRIES, MAX_STATES] = [20_000, 2000];

export const treeQuery = strict({
  /** The children of this grant, in place of the roots. */
  under: z.string().optional(),
  /** Part of a grant's id, or of its agent's or principal's id or name. It is looked for at every depth. */
  search: z.string().max(1000).optional(),
  only: z.enum(['unended', 'consents']).optional(),
  after: z
    .string()
    .regex(/^[\w -]{0,100}$/)
    .optional(),
});

type Query = z.output<typeof treeQuery>;
type Path = readonly string[];

/** Where a list goes on. */
export type TreePlace = Pick<Query, 'under' | 'after'>;
export type TreePage = Awaited<ReturnType<typeof treePage>>;

const hasEnded = (status: string): boolean => ['revoked', 'superseded', 'expired'].includes(status);

export async function treePage(tenant: Tenant, viewer: Viewer, query: Query) {
  const { under, only } = query;
  const search = query.search?.trim() ?? '';
  if (under !== undefined) await visibleGrant(tenant, viewer, under);
  const { paths, after } = await find(tenant, viewer, { ...query, search });
  // Many others may have its id as a part of theirs.
  const named = !query.after && !only ? await tenant.row('grants', search) : undefined;
  if (named && seesPrincipal(viewer, named.statement.principal.id)) paths.push(named.path);

  const ids = new Set([...paths.flat(), ...(search ? [] : await descendants(tenant, paths))]);
  const rows = await rowsOf(tenant, [...ids]);
  const above = new Set(paths[0]?.slice(0, -1));
  const unfinished = rows.filter(
    (row) => !above.has(row.id) && row.children > rows.filter(({ parent }) => parent === row.id).length,
  );
  const more: TreePlace[] = search ? [] : unfinished.map(({ id }) => ({ under: id }));
  return {
    grants: only === 'unended' ? rows.filter(({ status }) => !hasEnded(status)) : rows,
    more: after === undefined ? more : [...more, { under, after }],
  };
}

/** The paths of the next grants that the query selects, and the place to go on from if there may be more. */
async function find(tenant: Tenant, viewer: Viewer, { under, search = '', only, after = '' }: Query) {
  const prefix = search ? TREE : branchKey(under);
  const wanted = fold(search);
  const passes = ({ path, principal, words }: TreeEntry) =>
    seesPrincipal(viewer, principal) &&
    (search ? words.includes(wanted) : path.at(-2) === under) &&
    (only !== 'consents' || !isByHand(path[0] as string));

  const paths: Path[] = [];
  const shown = new Set<string>();
  let key = prefix + after;
  const stopped = () => ({ paths, after: key.slice(prefix.length) });
  for (let [entries, states, limit] = [0, 0, FOUND + 1]; entries < MAX_ENTRIES && states < MAX_STATES; limit = 1000) {
    const read = (await tenant.rows({ table: 'holdings', by: 'after', key, limit })) as TreeEntry[];
    const listed = read.filter(({ id }) => id.startsWith(prefix));
    let found = listed.filter(passes);
    entries += read.length;
    if (only === 'unended') {
      states += found.length;
      found = await unended(tenant, found);
    }
    for (const { id, path } of found) {
      if (paths.length >= FOUND || (search && shown.size >= SHOWN)) return stopped();
      paths.push(path);
      for (const each of path) shown.add(each);
      key = id;
    }
    const last = listed.at(-1);
    if (!last || listed.length < read.length) return { paths, after: undefined };
    key = last.id;
  }
  return stopped();
}

async function unended(tenant: Tenant, entries: readonly TreeEntry[]): Promise<TreeEntry[]> {
  const books = await tenant.snapshot(stateReads([...new Set(entries.flatMap(({ path }) => path))]));
  const statesOf = (path: Path) => path.map((id) => books.need('standings', id));
  return entries.filter(({ path }) => !hasEnded(statusOfChain(statesOf(path), books.nowMs)));
}

/** Those that the page has room for, so that a small tree comes whole. Each is read after its parent. */
async function descendants(tenant: Tenant, paths: readonly Path[]): Promise<string[]> {
  const books = await tenant.snapshot(stateReads(paths.map((path) => path.at(-1) as string)));
  const ids: string[] = [];
  for (const path of paths) {
    const room = SHOWN - paths.length - ids.length;
    const { children = 0 } = books.need('standings', path.at(-1) as string);
    if (children === 0 || children > room) continue;
    const tree = await tenant.rows({ table: 'grants', by: 'prefix', key: pathKey(path), limit: room + 1 });
    const below = tree.filter((each) => each.path.slice(0, -1).includes(path.at(-1) as string));
    ids.push(...below.map(({ id }) => id));
  }
  return ids;
}
