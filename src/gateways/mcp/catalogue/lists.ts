import type { Chain } from '../../../core/grants/chain.ts';
import { couldCover } from '../../../core/grants/covers.ts';
import { matches, type Pattern } from '../../../core/grants/resource.ts';
import { boundOfLists, couldReach } from '../../../engine/between-calls.ts';
import { isList, isObject, type JsonObject } from '../../../util/json.ts';
import { olderTool } from '../bridge/translate.ts';
import { isStateless, type Message, objectAt, type Request, withResult } from '../jsonrpc.ts';
import type { Session } from '../session.ts';

type Filter = (
  item: JsonObject,
  chain: Chain | undefined,
  session: Session,
) => Promise<JsonObject | undefined> | JsonObject | undefined;

const resourcesBy =
  (field: string): Filter =>
  (item, chain, { operations, engine }) =>
    [operations.read, operations.subscribe].some((tool) => couldReach(chain, tool, item[field], engine.config.ownFiles))
      ? item
      : undefined;

const tools: Filter = async (item, chain, { catalogue }) => {
  const tool = await catalogue.toolFor(item);
  return tool && (!chain || couldCover(chain, tool)) ? (await catalogue.learn(tool, item))?.definition : undefined;
};

const prompts: Filter = (item, chain, { service, operations }) => {
  const resource = ['mcp:', service.name, 'prompts', String(item.name)];
  const reachable = [(pattern: Pattern) => matches(pattern, resource)];
  return !chain || couldCover(chain, { ...operations.prompt, reachable }) ? item : undefined;
};

/** For each list, the field that holds it and what the agent is shown of one item. */
const LISTS = new Map<string, [field: string, filter: Filter]>([
  ['tools/list', ['tools', tools]],
  ['resources/list', ['resources', resourcesBy('uri')]],
  ['resources/templates/list', ['resourceTemplates', resourcesBy('uriTemplate')]],
  ['prompts/list', ['prompts', prompts]],
]);

export const isListing = (method: string): boolean => LISTS.has(method);

/** A page of a list, with only what the grant could use. */
export async function filterList(session: Session, { method, params }: Request, reply: Message): Promise<Message> {
  const [field = '', filter] = LISTS.get(method) ?? [];
  const result = objectAt(reply.value, 'result');
  const items = result?.[field];
  if (!result || !filter) return reply;
  const bound = await boundOfLists(session.engine, session.caller.grant);
  const listed = isList(items) ? items.filter(isObject) : [];
  const filtered = bound === 'nothing' ? [] : await Promise.all(listed.map((item) => filter(item, bound, session)));
  const kept = filtered.filter((item) => item !== undefined);
  const shown = method === 'tools/list' && !isStateless(params) ? kept.map(olderTool) : kept;
  // What is left depends on the grant, so no cache may show it under another. All pages must say the same.
  const isShared = result.cacheScope === 'public';
  const isUnchanged =
    isList(items) && shown.length === items.length && shown.every((item, index) => item === items[index]);
  if (isUnchanged && !isShared) return reply;
  return withResult(reply, {
    ...result,
    [field]: shown,
    ...(isShared && { cacheScope: 'private' }),
  });
}
