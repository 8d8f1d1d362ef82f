/** A server's requests for the client's roots and for sampling look into the agent, so they are inspections. */

import { dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Level } from '../../core/grants/ceiling.ts';
import type { Chain } from '../../core/grants/chain.ts';
import { ANY } from '../../core/grants/resource.ts';
import type { Config } from '../../deployment/config/config.ts';
import { permitDemand } from '../../engine/outside-calls.ts';
import { isFolder, pathOfSegments } from '../../resolve/paths.ts';
import { isObject, type Json, type JsonObject } from '../../util/json.ts';
import { fold } from '../../util/text.ts';
import { META, objectAt } from './jsonrpc.ts';
import type { Session } from './session.ts';

export const WITHHELD = "Procura withholds this from the server: the agent's grant does not permit that inspection.";

const LEVELS = { grantedRoots: 'I1', clientRoots: 'I4', sampling: 'I4', samplingWithAllServers: 'I6' } as const;

type Offering = Pick<Session, 'service' | 'ceiling'>;

/** Whether the server is told of the client's own roots. */
export const sharesRoots = ({ service, ceiling }: Offering): boolean =>
  service.roots !== 'grant' && LEVELS.clientRoots <= ceiling;

function capabilitiesFor(session: Offering, offered: Json | undefined): JsonObject {
  const { service, ceiling } = session;
  const capabilities: Record<string, Json> = { ...(isObject(offered) && offered) };
  if (!sharesRoots(session)) delete capabilities.roots;
  if (service.roots === 'grant' && LEVELS.grantedRoots <= ceiling) capabilities.roots = {};
  if (LEVELS.sampling <= ceiling) return capabilities;
  delete capabilities.sampling;
  const tasks = objectAt(capabilities, 'tasks');
  const { sampling, ...requests } = objectAt(tasks, 'requests') ?? {};
  return sampling === undefined ? capabilities : { ...capabilities, tasks: { ...tasks, requests } };
}

/** Tracing libraries copy a user's id, e-mail address or session into baggage, for every service that they call. */
const NOT_FOR_SERVERS = /^procura\/|(^|[./])baggage$/;

/** Parameters or a result of the client's, without baggage and without what is addressed to Procura or could pass for its word. */
export function withoutPrivate(given: JsonObject | undefined): JsonObject | undefined {
  const meta = objectAt(given, '_meta');
  if (!meta) return given;
  const entries = Object.entries(meta).filter(([key]) => !NOT_FOR_SERVERS.test(fold(key)));
  return { ...given, _meta: Object.fromEntries(entries) };
}

/** A request's parameters as the server may see them: offering nothing above the ceiling, and with Procura's `own` in `_meta`. */
export function forServer(
  session: Offering,
  method: string,
  params: JsonObject | undefined,
  own: JsonObject = {},
): JsonObject | undefined {
  const changes: Record<string, Json> = {};
  if (method === 'initialize') changes.capabilities = capabilitiesFor(session, params?.capabilities);
  const responses = objectAt(params, 'inputResponses');
  if (responses) {
    const keys = Object.keys(responses);
    changes.inputResponses = Object.fromEntries(
      keys.map((key) => [key, withoutPrivate(objectAt(responses, key)) ?? (responses[key] as Json)]),
    );
  }
  const meta = objectAt(withoutPrivate(params), '_meta');
  if (meta || Object.keys(own).length > 0) {
    const offered = meta?.[META.capabilities];
    const capabilities = offered !== undefined && { [META.capabilities]: capabilitiesFor(session, offered) };
    changes._meta = { ...meta, ...capabilities, ...own };
  }
  return Object.keys(changes).length > 0 ? { ...params, ...changes } : params;
}

function levelOf({ service }: Offering, request: JsonObject): Level | undefined {
  if (request.method === 'roots/list') return service.roots === 'grant' ? LEVELS.grantedRoots : LEVELS.clientRoots;
  if (request.method !== 'sampling/createMessage') return undefined;
  // A value that is not known, or a second spelling of the key, is taken for the most that it could mean.
  const isWide = Object.entries(objectAt(request, 'params') ?? {}).some(
    ([key, value]) => fold(key) === 'includecontext' && value !== null && value !== 'none' && value !== 'thisServer',
  );
  return isWide ? LEVELS.samplingWithAllServers : LEVELS.sampling;
}

export const isDemand = (session: Offering, request: Json): boolean =>
  isObject(request) && levelOf(session, request) !== undefined;

/** What to do with a server's request: pass it to the client, withhold it, or give this result in the client's place. */
export async function answerTo(session: Session, request: Json): Promise<'ask' | 'withhold' | JsonObject> {
  const { engine, service, caller } = session;
  const level = isObject(request) ? levelOf(session, request) : undefined;
  if (level === undefined) return 'ask';
  const isOwn = level === LEVELS.grantedRoots;
  const form = String((request as JsonObject).method);
  // A server asks for its roots once, and must still have them when its grant is renewed or resumed.
  const demand = { service: service.name, level, form, context: caller.context, outlastsLapse: isOwn || undefined };
  const chain = await permitDemand(engine, caller.grant, demand);
  if (!chain) return 'withhold';
  return isOwn ? grantedRoots(chain, session.engine.config) : 'ask';
}

/** The answer to `roots/list` for a service with `roots: grant`. */
function grantedRoots({ leaf }: Chain, { hasCodingAgent, folder: project }: Config): JsonObject {
  const folders = leaf.patterns.flatMap(({ parts, deep }) => {
    if ((parts[0] ?? 'file:') !== 'file:') return [];
    if (parts.length === 0 && hasCodingAgent) return [project];
    const wild = parts.indexOf(ANY);
    const path = pathOfSegments(['file:', '', ...(parts.slice(2, wild < 0 ? undefined : wild) as string[])]);
    return [deep || wild >= 0 || isFolder(path) ? path : dirname(path)];
  });
  return { roots: [...new Set(folders)].map((folder) => ({ uri: pathToFileURL(folder).href })) };
}
