/** What a client is told while its server cannot be asked, for want of an account. It stays connected, and hears when there is one. */
import { couldCover } from '../../../core/grants/covers.ts';
import { boundOfLists } from '../../../engine/between-calls.ts';
import { ProcuraError } from '../../../util/errors.ts';
import type { JsonObject } from '../../../util/json.ts';
import { VERSION } from '../../../util/package.ts';
import { warn } from '../../../util/text.ts';
import { discoveryFor, newerResult, sessionVersionFor } from '../bridge/translate.ts';
import { encode, isStateless, type Request } from '../jsonrpc.ts';
import type { Session } from '../session.ts';

const EMPTY = new Map<string, JsonObject>([
  ['ping', {}],
  ['logging/setLevel', {}],
  ['prompts/list', { prompts: [] }],
  ['resources/list', { resources: [] }],
  ['resources/templates/list', { resourceTemplates: [] }],
]);

export const lacksAccount = (error: unknown): error is ProcuraError =>
  error instanceof ProcuraError && error.reasonCodes[0] === 'ACCOUNT_NOT_CONNECTED';

/** The answer to a request that names nothing to check. Undefined if only the server could give one. */
export async function standIn(session: Session, request: Request, why: string): Promise<string | undefined> {
  const { id, method, params } = request;
  const { upstream, service, client } = session;
  const serverInfo = { name: service.name, version: VERSION };
  const words = `Procura: ${why}. Only the person you act for can do that.`;
  const greeting = {
    protocolVersion: sessionVersionFor(params?.protocolVersion),
    capabilities: { tools: { listChanged: true } },
    serverInfo,
    instructions: words,
  };
  let result = EMPTY.get(method);
  if (method === 'initialize') result = greeting;
  if (method === 'server/discover') result = discoveryFor(greeting);
  if (method === 'tools/list') result = { tools: await toolsOf(session, words) };
  if (!result) return undefined;
  if (method === 'initialize') upstream.postpone(params ?? {});
  if (method === 'initialize' || method === 'server/discover') warn(why);
  if (isStateless(params)) return encode({ id, result: newerResult(method, result, serverInfo) });
  upstream.whenConnected(() => client.send(encode({ method: 'notifications/tools/list_changed' })));
  return encode({ id, result });
}

/** The declared tools stay in the list, so that an agent which needs one learns what is missing. */
async function toolsOf({ engine, caller, service }: Session, description: string): Promise<JsonObject[]> {
  const bound = await boundOfLists(engine, caller.grant);
  const usable = [...service.tools.values()].filter(
    (tool) => bound !== 'nothing' && (!bound || couldCover(bound, tool)),
  );
  return usable.map(({ name }) => ({ name, description, inputSchema: { type: 'object' } }));
}
