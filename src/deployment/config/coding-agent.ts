/** The service that `coding_agent: true` declares: the tools that are built into a coding agent, under names of ours. */
import { resourceAt } from '../../core/grants/resource.ts';
import type { Verb } from '../../core/grants/verbs.ts';
import type { Resolver, Trait } from '../../core/request/resolver.ts';
import { declaration } from '../../resolve/declaration.ts';
import { changes } from '../../resolve/kinds/changes.ts';
import { HOUR_MS } from '../../util/time.ts';
import { configDocument, type ServiceDocument } from './schema.ts';

export const AGENT_SERVICE = 'agent';
export const CODING_ACTOR = 'agent:coding';

const SHELL = { command: 'command', cwd: 'cwd' };

/** The same resolver, whose effects all have a trait. */
const having = (trait: Trait, resolver: Resolver): Resolver => ({
  ...resolver,
  resolve(args, scope) {
    const resolved = resolver.resolve(args, scope);
    return { ...resolved, effects: resolved.effects.map((effect) => ({ ...effect, traits: [trait] })) };
  },
});

/** A page of the agent's own development server is not outside. */
const unlessOwnServer = (resolver: Resolver): Resolver => ({
  ...resolver,
  resolve(args, scope) {
    const url = URL.canParse(String(args.url)) ? new URL(String(args.url)) : undefined;
    const isLocal = url && ['localhost', '127.0.0.1', '[::1]'].includes(url.hostname);
    const listener = isLocal ? scope.workspace.listenerAt(Number(url.port || 80)) : 'other';
    const resolved = (
      listener === 'agent' || url?.protocol === 'file:' ? resolver : having('outside', resolver)
    ).resolve(args, scope);
    if (listener !== 'procura') return resolved;
    const console = { ...resourceAt(['http:', url?.host ?? '']), forbidden: "is Procura's own console" };
    return { ...resolved, effects: [{ verbs: scope.tool.verbs, resources: [console] }] };
  },
});

function tool(verb: Verb, resource: object | string | undefined, adapt = (resolver: Resolver) => resolver) {
  const declared = declaration.parse({ verbs: [verb], resources: resource ? [resource] : [] });
  return { ...declared, resources: declared.resources.map(adapt) };
}

const tools = () => ({
  shell: tool('execute', SHELL),
  /** A search of files' content, as the `rg` command that would make it. */
  search: tool('read', SHELL),
  read: tool('read', { path: 'path' }),
  list: tool('discover', { path: 'path' }),
  edit: { ...tool('update', undefined), resources: [changes] },
  fetch: tool('read', { url: 'url' }, unlessOwnServer),
  /** The client's own API makes the search. */
  web_search: tool('query', undefined),
  delegate: tool('delegate', 'mcp://agent/delegate/{type}'),
  /** Plans, lists of tasks and the like, which never leave the client. */
  internal: tool('compute', 'mcp://agent/internal/{name}'),
  /** A connection out of the sandbox. */
  connect: tool('communicate', { url: 'url' }, unlessOwnServer),
  /** The same, to a registry of packages that the user's own settings name. */
  registry: tool('read', { url: 'url' }),
  other: tool('execute', 'mcp://agent/other/{name}', (resolver) => having('unreadable', resolver)),
});

export type AgentTool = keyof ReturnType<typeof tools>;

export function agentService(): ServiceDocument {
  const { services } = configDocument.parse({ services: { [AGENT_SERVICE]: {} } });
  return { ...(services[AGENT_SERVICE] as ServiceDocument), timeout: HOUR_MS, tools: tools() };
}
