/** OpenID AuthZEN 1.0. Each answer is advice: it is recorded, and reserves nothing. */

import type { FastifyInstance, FastifyReply, FastifyRequest, RouteShorthandOptions } from 'fastify';
import * as z from 'zod';
import { isSameParty } from '../core/grants/party.ts';
import type { SizeLimits } from '../core/request/freeze.ts';
import type { Tool } from '../core/request/tool.ts';
import { findTool } from '../deployment/config/config.ts';
import { readOperatorKey } from '../engine/admin/credentials.ts';
import { refusalOfAnyCall } from '../engine/between-calls.ts';
import type { Call, CallOptions } from '../engine/call.ts';
import { DERIVED_RESOURCE, EVALUATION_PATH } from '../engine/endpoints/decision-point.ts';
import type { Engine } from '../engine/engine.ts';
import { evaluate } from '../engine/entries/questions.ts';
import { parseMessage, SMALL_BYTES } from '../gateways/message.ts';
import { refusal } from '../util/errors.ts';
import {
  canonical,
  countValues,
  isObject,
  type Json,
  JsonError,
  type JsonObject,
  stringify,
  valueAt,
} from '../util/json.ts';
import { isName } from '../util/text.ts';
import { authenticated, isJson, whenGone } from './connection.ts';
import type { Caller, OperatorCaller } from './identity/authenticator.ts';
import { grantsInForce } from './identity/grants.ts';
import { HttpError, sendProblem } from './problem.ts';
import type { Site } from './site.ts';

const EVALUATIONS_PATH = '/access/v1/evaluations';
const MAX_EVALUATIONS = 100;
const MAX_SUBJECT_BYTES = 16 * 1024;
const MAX_BODY_BYTES = 1024 * 1024;

type Asker = Caller | OperatorCaller;

/** Passed on as it is, so that no key and no digit is lost. */
const jsonObject = z.custom<JsonObject>(isObject, 'must be an object');

const text = z.string('must be text').min(1, 'must not be empty');
const entity = z.object({ type: text, id: text, properties: jsonObject.optional() }, 'must be an object');

const question = z.object({
  subject: entity,
  action: z.object({ name: text, properties: jsonObject.optional() }, 'must be an object'),
  resource: entity,
  context: jsonObject.optional(),
});

type Question = z.output<typeof question>;

const batch = z.object({
  evaluations: z
    .array(z.unknown(), 'must be a list')
    .max(MAX_EVALUATIONS, `must have at most ${MAX_EVALUATIONS} items`)
    .default([]),
  options: z
    .object(
      {
        evaluations_semantic: z
          .enum(
            ['execute_all', 'deny_on_first_deny', 'permit_on_first_permit'],
            'must be execute_all, deny_on_first_deny or permit_on_first_permit',
          )
          .default('execute_all'),
      },
      'must be an object',
    )
    .prefault({}),
});

interface Decision {
  readonly decision: boolean;
  readonly context: {
    readonly decisionId?: string;
    readonly status?: string | undefined;
    readonly reason?: string;
    readonly reasonCodes?: readonly string[] | undefined;
    /** The question got no answer. Alone, it would have got this HTTP status. */
    readonly error?: { readonly status: number; readonly message: string };
  };
}

export function addAuthzen(app: FastifyInstance, site: Site): void {
  const echoing: RouteShorthandOptions = {
    async onSend({ headers }, reply) {
      if (headers['x-request-id'] !== undefined) reply.header('x-request-id', headers['x-request-id']);
    },
  };
  const authenticate = (request: FastifyRequest, reply: FastifyReply): Promise<Asker> =>
    readOperatorKey(request.headers.authorization?.split(' ').at(-1) ?? '')
      ? site.operator(request, ['enforcer', 'operator'])
      : site.agent(request, reply, undefined);

  for (const path of [EVALUATION_PATH, EVALUATIONS_PATH]) {
    const route = authenticated(authenticate, async (asker, request, reply) => {
      const body = bodyOf(request, site.config.limits);
      const isLarge = site.bodies.weightOf(request) > SMALL_BYTES;
      const fault =
        isLarge && 'access' in asker ? await refusalOfAnyCall(asker.engine, asker.options.grant) : undefined;
      const signal = whenGone(reply);
      const ask = (question: unknown) => site.bodies.during(request, answer(asker, body, question, signal, fault));

      const many = path === EVALUATIONS_PATH ? conformed(batch, body) : undefined;
      if (many?.evaluations.length) {
        refuseMultiplied(body, many.evaluations, site.config.limits);
        // Each question costs what a request does, so each waits for a turn.
        const inTurn = (question: unknown) =>
          site.intake.turn(asker.engine.config.tenant, 'questions').then(() => ask(question));
        return { evaluations: await site.bodies.during(request, answerEach(many, inTurn)) };
      }
      const decision = await ask({});
      const { error, status, ...members } = decision.context;
      return error ? sendProblem(reply, error.status, error.message, { outcome: status, ...members }) : decision;
    });
    app.post(path, { ...echoing, ...route, bodyLimit: MAX_BODY_BYTES });
  }

  app.get('/.well-known/authzen-configuration', echoing, async (request) => {
    const origin = site.address.originOf(request);
    return {
      policy_decision_point: origin,
      access_evaluation_endpoint: origin + EVALUATION_PATH,
      access_evaluations_endpoint: origin + EVALUATIONS_PATH,
    };
  });
}

function bodyOf({ body, headers }: FastifyRequest, limits: SizeLimits): JsonObject {
  if (!isJson(headers)) throw new HttpError(400, 'The Content-Type must be application/json.');
  try {
    const value = parseMessage(body as Buffer | undefined, limits);
    if (isObject(value)) return value;
  } catch (error) {
    const why = error instanceof JsonError ? error.message : 'it is not UTF-8';
    throw new HttpError(400, `The body cannot be read, because ${why}.`);
  }
  throw new HttpError(400, 'The body must be a JSON object.');
}

/** Defaults are read again for each question, so the limits on a request hold for the questions as they are asked. */
function refuseMultiplied({ evaluations, ...defaults }: JsonObject, questions: unknown[], limits: SizeLimits): void {
  const { requestBytes, requestValues = Infinity } = limits;
  let [bytes, values] = [0, 0];
  for (const question of questions) {
    const text = stringify({ ...defaults, ...(isObject(question) && question) });
    bytes += Buffer.byteLength(text);
    values += countValues(text, requestValues);
    if (bytes > requestBytes || values > requestValues)
      throw new HttpError(413, 'With the defaults in each question, the request is too large.');
  }
}

async function answerEach(
  { evaluations, options: { evaluations_semantic: semantic } }: z.output<typeof batch>,
  ask: (question: unknown) => Promise<Decision>,
): Promise<Decision[]> {
  if (semantic === 'execute_all') return Promise.all(evaluations.map(ask));
  const answers: Decision[] = [];
  for (const question of evaluations) {
    answers.push(await ask(question));
    if (answers.at(-1)?.decision === (semantic === 'permit_on_first_permit')) break;
  }
  return answers;
}

/** An outage or a malformed question is an error, so that nobody takes it for a denial. */
async function answer(
  asker: Asker,
  defaults: JsonObject,
  question: unknown,
  signal: AbortSignal,
  fault: unknown,
): Promise<Decision> {
  try {
    const call = await callOf(asker, { ...defaults, ...conformed(jsonObject, question) }, signal);
    const { effect, decisionId, status, message, reasonCodes } = await evaluate(asker.engine, {
      fault,
      isOnlyAsked: true,
      ...call,
    });
    if (effect === 'allow') return { decision: true, context: { decisionId } };
    const told = { decisionId, status, reasonCodes };
    if (status !== 'invalid' && status !== 'unavailable')
      return { decision: false, context: { ...told, reason: message } };
    return { decision: false, context: { ...told, error: { status: status === 'invalid' ? 400 : 503, message } } };
  } catch (error) {
    if (!(error instanceof HttpError)) throw error;
    return { decision: false, context: { error: { status: error.statusCode, message: error.message } } };
  }
}

/**
 * Reads a question as a call. It decides nothing: one that it cannot place becomes the call's fault.
 * Throws an HttpError for a question that is malformed, or not the asker's to ask.
 */
async function callOf(asker: Asker, given: JsonObject, signal: AbortSignal): Promise<Call> {
  const asked = conformed(question, given);
  const { subject } = asked;
  const action = actionOf(asker, asked.action.name);
  const tool = findTool(asker.engine.config, action);
  const args = argumentsOf(asked, tool);
  const purpose = nameAt(asked, 'context.purpose');
  const grant = nameAt(asked, 'subject.properties.grant');
  const principal = nameAt(asked, 'subject.properties.principal');
  const hints = hintsOf(asked, asker.engine);

  if ('access' in asker) {
    const { options, chain, authentication } = asker;
    const isOwn =
      subject.id === options.actor &&
      [undefined, options.grant].includes(grant) &&
      [undefined, chain.leaf.statement.principal.id].includes(principal);
    if (!isOwn) throw new HttpError(403, "An agent may ask only about itself, under its token's grant.");
    return { action, tool, args, authentication, options: { ...options, purpose, hints, signal } };
  }
  const options: CallOptions = { grant: grant ?? '', actor: nameAt(asked, 'subject.id'), purpose, hints, signal };
  const call = { action, tool, args, options, authentication: vouchedLogin(asked), isVouchedFor: true };
  try {
    options.grant = await grantOf(asker.engine, subject.id, principal, grant);
    return call;
  } catch (fault) {
    return { ...call, fault };
  }
}

/** What an enforcer says of its subject stands for a token's claims. It meets no term of assurance. */
function vouchedLogin({ subject: { properties: claims } }: Question): Call['authentication'] {
  if (claims && Buffer.byteLength(stringify(claims)) > MAX_SUBJECT_BYTES)
    throw new HttpError(400, 'subject.properties must have at most 16 KiB.');
  return claims && { profiles: [], atMs: 0, isSteppedUp: false, claims };
}

/** A context is free-form, so only the hints that the configuration declares are read from it. */
function hintsOf({ context }: Question, { config }: Engine): CallOptions['hints'] {
  const given = isObject(context?.hints) ? Object.entries(context.hints) : [];
  return Object.fromEntries(given.filter(([name]) => config.hints.has(name))) as CallOptions['hints'];
}

function nameAt(asked: Question, path: string): string | undefined {
  const value = valueAt(asked as JsonObject, path.split('.'));
  if (value === undefined || isName(value)) return value;
  throw new HttpError(400, `${path} must be text of 1 to 256 characters, none of them a control character.`);
}

/** For an agent there are no services but its token's, so no answer tells it what the others declare. */
function actionOf(asker: Asker, name: string): string {
  const isVisible = (service: string) => !('access' in asker) || asker.access.services.includes(service);
  const slash = name.indexOf('/');
  if (slash >= 0) {
    if (isVisible(name.slice(0, slash))) return name;
    throw new HttpError(403, "An agent may ask only about the tools of its token's service.");
  }
  const [service, ...others] = [...asker.engine.config.services.values()].filter(
    (each) => isVisible(each.name) && each.tools.has(name),
  );
  if (others.length > 0)
    throw new HttpError(400, 'Several services have that tool. Write action.name as service/tool.');
  return service ? `${service.name}/${name}` : name;
}

/** Where two parts give one argument two values, the answer could be about the one that the asker did not mean. */
function argumentsOf({ action, resource, context }: Question, tool: Tool | undefined): JsonObject {
  const named = resource.type === DERIVED_RESOURCE ? {} : { [resource.type]: resource.id };
  const args = new Map<string, Json>();
  for (const [name, value] of [named, resource.properties, action.properties].flatMap((part) =>
    Object.entries(part ?? {}),
  )) {
    if (args.has(name) && canonical(args.get(name)) !== canonical(value))
      throw new HttpError(400, 'The resource and the properties give one argument two values.');
    args.set(name, value);
  }
  const takesContext = !tool?.schema || valueAt(tool.schema as JsonObject, ['properties', 'context']) !== undefined;
  if (context && takesContext && !args.has('context')) args.set('context', context);
  return Object.fromEntries(args);
}

/** Grants are never combined, and never guessed. Whether a named one is the actor's, and in force, is for step 5. */
async function grantOf(
  { tenant }: Engine,
  actor: string,
  principal: string | undefined,
  named: string | undefined,
): Promise<string> {
  if (named !== undefined) {
    if (principal === undefined || isSameParty((await tenant.grant(named)).statement.principal.id, principal))
      return named;
    throw refusal('GRANT_NOT_FOUND', `${named} is not a grant of ${principal}`);
  }
  const [grant, ...others] = await grantsInForce(tenant, actor, principal);
  if (grant === undefined) throw refusal('GRANT_NOT_FOUND', 'the subject has no grant in force');
  if (others.length === 0) return grant;
  throw refusal(
    'ARGUMENTS_INVALID',
    'the subject has several grants in force, so subject.properties.grant must name one',
  );
}

/** Fields that the schema does not know are ignored, as the standard asks. */
function conformed<Schema extends z.ZodType>(schema: Schema, given: unknown): z.output<Schema> {
  const result = schema.safeParse(given);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw new HttpError(400, `${issue?.path.join('.') || 'The request'} ${issue?.message}.`);
}
