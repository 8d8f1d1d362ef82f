/** What a client is told while its server cannot be asked, for want of an account. It stays connected, and hears when there is one. */
import { couldCover } from '../../../core/grants/covers.ts';
import { requireAccepted } from '../../../deployment/acceptance.ts';
import { loadConfig } from '../../../deployment/config/config.ts';
import { boundOfLists } from '../../../engine/between-calls.ts';
import { ProcuraError } from '../../../util/errors.ts';
import type { JsonObject } from '../../../util/json.ts';
import { VERSION } from '../../../util/package.ts';
import { warn } from '../../../util/text.ts';
import { discoveryFor, newerResult } from '../bridge/translate.ts';
import { encode, isStateless, type Request, SESSION_VERSIONS } from '../jsonrpc.ts';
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
    protocolVersion: SESSION_VERSIONS.find((each) => each === params?.protocolVersion) ?? '2025-11-25',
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

/** The first login drafts a service's tools, which a gateway that started before it must take over. */
export function adoptDrafts({ engine: { config }, service, upstream }: Session): void {
  if (!upstream.account || service.tools.size > 0 || !config.file) return;
  try {
    const now = loadConfig(config.file.path, config.tenant);
    const drafted = now.services.get(service.name);
    if (!drafted?.tools.size || drafted.url !== service.url) return;
    requireAccepted(now);
    Object.assign(service, { tools: drafted.tools, profiled: drafted.profiled });
  } catch (error) {
    // The tools stay undeclared, and "procura check" says what is wrong with the file.
    if (!(error instanceof ProcuraError)) throw error;
  }
}
