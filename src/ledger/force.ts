/** Whether a chain is in force, by the books as they are under the lock. Every use of authority asks here. */
import { hash } from 'node:crypto';
import { actorsOf, blockedPrincipal, type Chain, isCurrent, outOfForce } from '../core/grants/chain.ts';
import { looseId } from '../core/grants/party.ts';
import { codesOf, type Reason } from '../util/errors.ts';
import { type Books, byId, type Read } from './books.ts';
import type { Tables } from './rows/tables.ts';

export type Blockable = Tables['blocks']['role'];

/** A chain of grants, and everyone in it. */
export interface Holders {
  readonly principal: string;
  readonly actors: readonly string[];
  readonly chain: readonly string[];
}

export const holdersOf = (chain: Chain): Holders => ({
  principal: chain.leaf.statement.principal.id,
  actors: actorsOf(chain),
  chain: chain.leaf.path,
});

export const blockId = (role: Blockable, id: string): string => `${role} ${looseId(id)}`;

/** A block of the platform's is a flag that every transaction reads, so it costs the same however many tenants there are. */
export const flagOf = (block: string): string => hash('sha256', block, 'base64url').slice(0, 22);

const isBlockedEverywhere = ({ era }: Books, block: string): boolean => era.flags?.has(flagOf(block)) === true;

export const isBlocked = (books: Books, block: string): boolean =>
  books.get('blocks', block) !== undefined || isBlockedEverywhere(books, block);

export const stateReads = (chain: readonly string[]): Read[] => chain.map((id) => byId('standings', id));

export const forceReads = ({ principal, actors, chain }: Holders): Read[] => [
  byId('blocks', blockId('principal', principal)),
  ...actors.map((actor) => byId('blocks', blockId('actor', actor))),
  ...stateReads(chain),
];

/** An actor's block reaches its sub-agents too, or it could delegate its way round it. */
export function blocksOn(books: Books, { principal, actors }: Omit<Holders, 'chain'>): Reason[] {
  const reasons = actors
    .filter((actor) => isBlocked(books, blockId('actor', actor)))
    .map((actor): Reason => ({ code: 'ACTOR_BLOCKED', detail: `${actor} is blocked` }));
  return isBlocked(books, blockId('principal', principal)) ? [blockedPrincipal(principal), ...reasons] : reasons;
}

export const rolledBack: Reason = {
  code: 'STORE_ROLLED_BACK',
  detail: 'the store has gone back in time, and runs nothing until an operator says "procura store resume"',
};

/** Why nothing may be done under the chain now. */
export function whyUnusable(books: Books, holders: Holders): Reason[] {
  const states = holders.chain.map((id) => books.need('standings', id));
  return [...outOfForce(states, blocksOn(books, holders), books.nowMs), ...(books.era.isHalted ? [rolledBack] : [])];
}

/** A grant that was refused as expired stays so until it is renewed, though the clock should step back. */
export function keepExpired(books: Books, chain: readonly string[]): void {
  for (const id of chain) {
    const current = books.need('standings', id);
    if (current.state === 'active' && books.nowMs >= current.endsAtMs)
      books.put('standings', { ...current, state: 'expired' });
  }
}

/** A grant's chain, and who in it is blocked, as of one moment. */
export interface Authority {
  readonly chain: Chain;
  readonly blocks: readonly Reason[];
  /** The registered version of its actor. */
  readonly agentVersion: string | undefined;
}

export const authorityReads = (holders: Holders): Read[] => [
  ...forceReads(holders),
  byId('agents', holders.actors.at(-1) as string),
];

/** Whether a grant, a block or the agent's version is no longer as it was read. */
export const authorityChanged = (books: Books, { chain, blocks, agentVersion }: Authority): boolean =>
  !chain.links.every((link) => isCurrent(link, books.get('standings', link.id))) ||
  codesOf(blocksOn(books, holdersOf(chain))).join() !== codesOf(blocks).join() ||
  books.get('agents', chain.leaf.statement.actor.id)?.version !== agentVersion;
