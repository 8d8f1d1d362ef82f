/**
 * A server's requests for the client's roots and for sampling look into the agent, so they are inspections.
 * A rule that names sampling or elicitation has a say in those too.
 */

import { dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Level } from '../../core/grants/ceiling.ts';
import type { Chain } from '../../core/grants/chain.ts';
import { ANY } from '../../core/grants/resource.ts';
import type { Config } from '../../deployment/config/config.ts';
import { isRuled, permitDemand, recordDeclined } from '../../engine/between-calls.ts';
import { waitForApproval } from '../../engine/entries/wait.ts';
import type { Outcome } from '../../engine/outcome.ts';
import { enforce } from '../../engine/pipeline.ts';
import { isFolder, pathOfSegments } from '../../resolve/paths.ts';
import { isList, isObject, type Json, type JsonObject } from '../../util/json.ts';
import { fold } from '../../util/text.ts';
import { ErrorCode, META, objectAt } from './jsonrpc.ts';
import { serverRequestAsCall } from './operations.ts';
import { wordsOf } from './outcome.ts';
import type { Arrival, Session } from './session.ts';

const WITHHELD = "Procura withholds this from the server: the agent's grant does not permit that inspection.";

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

/** The call that a server's request is, if a rule may have a say in it. */
function ruledCall({ engine, operations }: Session, request: JsonObject) {
  const call = serverRequestAsCall(operations, request.method, objectAt(request, 'params'));
  return call && isRuled(engine, call.tool) ? call : undefined;
}

/** False if it goes to the client as it comes. */
export const isDemand = (session: Session, request: Json): boolean =>
  isObject(request) && (levelOf(session, request) !== undefined || ruledCall(session, request) !== undefined);

/** A server's request that the client does not get. The words are safe to give to the server. */
export class Withheld {
  readonly message: string;
  /** The decision, if a rule had a say. */
  readonly outcome: Outcome | undefined;

  constructor(outcome?: Outcome) {
    this.outcome = outcome;
    this.message = outcome
      ? outcome.status === 'approval_required'
        ? `Procura withholds this request of the server's until a person approves it. Ask for approval ${outcome.approvalId} at ${outcome.approvalUrl} and, once it is given, repeat the call unchanged.`
        : `Procura withholds this request of the server's (decision ${outcome.decisionId}).`
      : WITHHELD;
  }

  /** For the client, whose call ends here. */
  get error(): JsonObject {
    const data = this.outcome && wordsOf(this.outcome).meta;
    return { code: ErrorCode.Refused, message: this.message, data } as JsonObject;
  }
}

/** What is known of the client's request during which the server asks. */
export type Occasion = Pick<Arrival, 'authentication' | 'waitLimit'> & { readonly signal?: AbortSignal };

/** Takes a server's request through the pipeline. To send it is only to let it pass. */
async function underRules(session: Session, request: JsonObject, occasion: Occasion): Promise<Withheld | undefined> {
  const { engine, caller } = session;
  const { authentication, waitLimit, signal } = occasion;
  const call = ruledCall(session, request);
  if (!call) return undefined;
  const { grant, actor, context, purpose } = caller;
  const options = { grant, actor, context, purpose, signal };
  const attempt = () =>
    enforce(engine, { ...call, action: call.tool.action, authentication, options }, async () => ({
      ended: 'succeeded',
      value: undefined,
    }));
  let outcome = await attempt();
  if (outcome.status === 'approval_required' && waitLimit) {
    const isOver = () => signal?.aborted === true || waitLimit.isOver();
    outcome = await waitForApproval(engine, outcome, { ...waitLimit, isOver }, attempt);
  }
  return outcome.status === 'done' ? undefined : new Withheld(outcome);
}

/** What to do with a server's request: pass it to the client, withhold it, or give this result in the client's place. */
export async function answerTo(
  session: Session,
  request: Json,
  occasion: Occasion,
): Promise<'ask' | Withheld | JsonObject> {
  const { engine, service, caller, ceiling } = session;
  if (!isObject(request)) return 'ask';
  const level = levelOf(session, request);
  // Nobody is asked about what the ceiling refuses anyway.
  const withheld = level === undefined || level <= ceiling ? await underRules(session, request, occasion) : undefined;
  if (withheld || level === undefined) return withheld ?? 'ask';
  const isOwn = level === LEVELS.grantedRoots;
  const form = String(request.method);
  // A server asks for its roots once, and must still have them when its grant is renewed or resumed.
  const demand = { service: service.name, level, form, context: caller.context, outlastsLapse: isOwn || undefined };
  const chain = await permitDemand(engine, caller.grant, demand);
  if (!chain) return new Withheld();
  return isOwn ? grantedRoots(chain, session.engine.config) : 'ask';
}

const URL_ELICITATION_REQUIRED = -32042;

/** The requests that ride on a message: a task's for input, and the links of an error. */
export function requestsIn(message: JsonObject): Json[] {
  const error = objectAt(message, 'error');
  const links = error?.code === URL_ELICITATION_REQUIRED ? objectAt(error, 'data')?.elicitations : undefined;
  if (isList(links)) return links.map((params) => ({ method: 'elicitation/create', params }));
  return Object.values(objectAt(objectAt(message, 'result') ?? objectAt(message, 'params'), 'inputRequests') ?? {});
}

/** For requests that only the client can answer, so that Procura cannot put the granted roots in its place. */
export async function withheldOf(
  session: Session,
  requests: readonly Json[],
  occasion: Occasion,
): Promise<Withheld | undefined> {
  const answers = await Promise.all(requests.map((each) => answerTo(session, each, occasion)));
  const refused = answers.find((each) => each !== 'ask');
  return refused && (refused instanceof Withheld ? refused : new Withheld());
}

/** Records that the client said no to an elicitation, or closed it. `approvalId` is that of a link of Procura's own. */
export function noteIfDeclined(
  { engine, service, parties, path }: Session,
  answer: Json | undefined,
  approvalId?: string,
): boolean {
  const action = isObject(answer) ? answer.action : undefined;
  if (action !== 'decline' && action !== 'cancel') return false;
  recordDeclined(engine, { ...parties, chain: path, service: service.name, action, approvalId });
  return true;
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
