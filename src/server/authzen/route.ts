/** OpenID AuthZEN 1.0. Each answer is advice: it is recorded, and reserves nothing. */

import type { FastifyInstance, FastifyReply, FastifyRequest, RouteShorthandOptions } from 'fastify';
import * as z from 'zod';
import type { SizeLimits } from '../../core/request/freeze.ts';
import { readOperatorKey } from '../../engine/admin/credentials.ts';
import { refusalOfAnyCall } from '../../engine/between-calls.ts';
import { EVALUATION_PATH } from '../../engine/endpoints/decision-point.ts';
import { evaluate } from '../../engine/entries/questions.ts';
import { parseMessage, SMALL_BYTES } from '../../gateways/message.ts';
import { countValues, isObject, JsonError, type JsonObject, stringify } from '../../util/json.ts';
import { authenticated, isJson, whenGone } from '../connection.ts';
import { HttpError, sendProblem } from '../problem.ts';
import type { Site } from '../site.ts';
import { type Asker, callOf, conformed, jsonObject } from './question.ts';

const EVALUATIONS_PATH = '/access/v1/evaluations';
const MAX_EVALUATIONS = 100;
const MAX_BODY_BYTES = 1024 * 1024;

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
      const body = jsonBodyOf(request, site.config.limits);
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

function jsonBodyOf({ body, headers }: FastifyRequest, limits: SizeLimits): JsonObject {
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
