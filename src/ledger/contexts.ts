import type { Chain } from '../core/grants/chain.ts';
import { isSameParty, looseId } from '../core/grants/party.ts';
import type { Reason } from '../util/errors.ts';
import type { Books } from './books.ts';
import type { Context } from './rows/calls.ts';

/** The id of the context that the host named, or else the one that the grant names, or else the root grant's own. */
export function contextOf(given: string | undefined, { root, leaf }: Chain): string {
  const name = given ?? leaf.statement.authority_context_id;
  return name === undefined ? `root:${root.account}` : `name:${name}`;
}

/** Why this chain may not work in a context: another root grant used it first, or the grant names another. */
export function intrusions(context: Context | undefined, { root, leaf }: Chain, name: string | undefined): Reason[] {
  if (!context || context.root === root.account) {
    const own = leaf.statement.authority_context_id;
    const strays = own !== undefined && name !== undefined && name !== own;
    return strays ? [{ code: 'CONFUSED_DEPUTY', detail: `${leaf.id} works only in the context ${own}` }] : [];
  }
  const { principal, actor } = leaf.statement;
  if (
    isSameParty(principal.id, context.principal) ||
    principal.id === actor.id ||
    principal.id === root.statement.actor.id
  ) {
    return [
      {
        code: 'CONFUSED_DEPUTY',
        detail: `the context is bound to ${context.root}, so ${leaf.id} cannot be used in it`,
      },
    ];
  }
  return [{ code: 'CROSS_PRINCIPAL_LEAKAGE', detail: 'the context has served another principal' }];
}

/**
 * Where no host keeps an actor's runs apart, it has one memory for all whom it serves. An agent chooses its sub-agents'
 * names, so of those only one that has logged in as itself counts: a borrowed name must not stop the real agent.
 */
export const memoriesOf = ({ links, leaf }: Chain, isRegistered: boolean): string[] =>
  links
    .filter((link) => !link.isAgentMade || (link === leaf && isRegistered))
    .map(({ statement }) => `actor:${looseId(statement.actor.id)}`);

/** Why this chain may not use an actor's memory: it holds labelled data of another principal. */
export function leaks(memory: Context | undefined, { root }: Chain, windowMs: number, nowMs: number): Reason[] {
  if (!memory || isSameParty(memory.principal, root.statement.principal.id)) return [];
  if (seenIn(memory, windowMs, nowMs).length === 0) return [];
  const detail =
    'the actor has read labelled data for another principal, and the host names no context to keep them apart';
  return [{ code: 'CROSS_PRINCIPAL_LEAKAGE', detail }];
}

/** The labels of the tools called in a context within the window, sorted. */
export const seenIn = (context: Context | undefined, windowMs: number, nowMs: number): string[] =>
  context?.labels.filter(([, atMs]) => atMs > nowMs - windowMs).map(([label]) => label) ?? [];

/** Binds a context at its first use, and adds a tool's labels. */
export function enter(books: Books, id: string, { root }: Chain, added: readonly string[]): void {
  const context = books.get('contexts', id);
  if (context && added.length === 0) return;
  const labels = new Map(context?.labels);
  for (const label of added) labels.set(label, Math.max(books.nowMs, labels.get(label) ?? 0));
  books.put('contexts', {
    id,
    root: root.account,
    principal: root.statement.principal.id,
    labels: [...labels].sort(([a], [b]) => (a < b ? -1 : 1)),
  });
}
