/**
 * The rows that lead from a party to its grants. An agent can make any number of grants, and ending one is a single
 * write, so it is the search for a grant in force that moves ended ones out of its way.
 */
import { type Grant, statusOfChain } from '../core/grants/chain.ts';
import { looseId } from '../core/grants/party.ts';
import { digest } from '../util/json.ts';
import { fold } from '../util/text.ts';
import { type Books, byId, type Operation, type Read } from './books.ts';
import { keepExpired } from './force.ts';
import type { HolderEntry, TreeEntry } from './rows/identity.ts';
import { holderKey, pathKey } from './rows/lookups.ts';

/** Finds every grant that an actor has ever held. */
export const everHeldKey = (actor: string): string => `ever ${actor}`;

/** The id of the row which says that an agent has held a grant under the root of this chain. */
export const agentEntryId = ([root]: readonly string[], agent: string): string =>
  `agent ${digest([root, looseId(agent)])}`;

export const entriesOf = ({ id, path, statement: { actor, principal } }: Grant): HolderEntry[] => [
  { id: `actor ${id}`, holder: holderKey(actor.id), path },
  { id: `pair ${id}`, holder: holderKey(actor.id, principal.id), path },
  { id: `ever ${id}`, holder: everHeldKey(actor.id), path },
  ...(actor.type === 'human' ? [] : [{ id: agentEntryId(path, actor.id), path }]),
];

export const TREE = 'tree ';

/** Starts the ids of the entries of a grant's children, or of the roots. */
export const branchKey = (parent: string | undefined): string =>
  `${TREE}${parent === undefined ? '' : pathKey([parent])} `;

export const treeEntryOf = ({ id, path, issuedAtSeq, statement: { actor, principal } }: Grant): TreeEntry => ({
  id: branchKey(path.at(-2)) + String(issuedAtSeq).padStart(16, '0'),
  path,
  principal: principal.id,
  words: [id, actor.id, actor.display_name, principal.id, principal.display_name]
    .flatMap((text) => (text ? fold(text.slice(0, 256)) : []))
    .join('\n'),
});

/** It must have read the state of the grant's parent. */
export function enterInTree(books: Books, grant: Grant): void {
  books.put('holdings', treeEntryOf(grant));
  const parent = grant.path.at(-2);
  if (parent === undefined) return;
  const state = books.need('standings', parent);
  books.put('standings', { ...state, children: (state.children ?? 0) + 1 });
}

/** The entry of a grant that is suspended or expired, and so may come back. It is filed under its root grant. */
interface Shelved extends HolderEntry {
  readonly shelvedFrom: HolderEntry['holder'];
}

const shelfKey = (root: string): string => `shelf ${root}`;

/** Takes those of the entries whose grants are not in force away from their holder. */
export const shelve = (entries: readonly HolderEntry[]): Operation<void> => ({
  reads: entries.flatMap(({ id, path }) => [byId('holdings', id), ...path.map((each) => byId('standings', each))]),
  apply(books) {
    for (const entry of entries) {
      const { id, holder, path } = entry;
      if (books.get('holdings', id)?.holder !== holder) continue;
      const states = path.map((each) => books.need('standings', each));
      const status = statusOfChain(states, books.nowMs);
      keepExpired(books, path);
      const shelved: Shelved = { ...entry, holder: shelfKey(path[0] as string), shelvedFrom: holder };
      if (status === 'suspended' || status === 'expired') books.put('holdings', shelved);
      else if (status !== 'active') books.remove('holdings', id);
    }
  },
});

export const shelfOf = (root: string): Read => ({ table: 'holdings', by: 'lookup', key: shelfKey(root) });

/** Whatever can bring a grant back into force calls this, having read `shelfOf` its root. */
export function unshelve(books: Books, root: string): void {
  const shelved = books.filter('holdings', ({ holder }) => holder === shelfKey(root)) as Shelved[];
  for (const { shelvedFrom, ...entry } of shelved) books.put('holdings', { ...entry, holder: shelvedFrom });
}
