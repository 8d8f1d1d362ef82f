import type { Chain } from '../authority/chain.ts';
import { couldCover } from '../authority/covers.ts';
import { overlaps } from '../authority/pattern.ts';
import type { Service } from '../config/config.ts';
import type { Content } from './disclosure.ts';

/** What the grant can do at one service, and nothing of what it can do elsewhere. Undefined if it has no business there. */
export function capabilitiesAt(chain: Chain, { name, tools }: Service): Content['capabilities'] {
  const { patterns, statement } = chain.leaf;
  const usable = [...tools.values()].filter((tool) => couldCover(chain, tool));
  const resources = patterns.flatMap((pattern, index) => {
    const text = statement.resources[index] as string;
    if (usable.some(({ reachable }) => reachable.some((reaches) => reaches(pattern)))) return [text];
    return overlaps(pattern, { parts: ['mcp:', name], deep: true }) ? [text] : [];
  });
  if (usable.length === 0 && resources.length === 0) return undefined;
  return {
    verbs: statement.aars_actions.filter((verb) => usable.some(({ verbs }) => verbs.includes(verb))),
    tools: usable.map(({ action }) => action),
    resources,
  };
}
