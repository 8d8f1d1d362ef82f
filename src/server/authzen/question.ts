import * as z from 'zod';
import { isSameParty } from '../../core/grants/party.ts';
import type { Tool } from '../../core/request/tool.ts';
import { findTool } from '../../deployment/config/config.ts';
import type { Call, CallOptions } from '../../engine/call.ts';
import { DERIVED_RESOURCE } from '../../engine/endpoints/decision-point.ts';
import type { Engine } from '../../engine/engine.ts';
import { refusal } from '../../util/errors.ts';
import { canonical, isObject, type Json, type JsonObject, stringify, valueAt } from '../../util/json.ts';
import { isName } from '../../util/text.ts';
import type { Caller, OperatorCaller } from '../identity/authenticator.ts';
import { grantsInForce } from '../identity/grants.ts';
import { HttpError } from '../problem.ts';

const MAX_SUBJECT_BYTES = 16 * 1024;

export type Asker = Caller | OperatorCaller;

/** Passed on as it is, so that no key and no digit is lost. */
export const jsonObject = z.custom<JsonObject>(isObject, 'must be an object');

const text = z.string('must be text').min(1, 'must not be empty');
const entity = z.object({ type: text, id: text, properties: jsonObject.optional() }, 'must be an object');

const question = z.object({
  subject: entity,
  action: z.object({ name: text, properties: jsonObject.optional() }, 'must be an object'),
  resource: entity,
  context: jsonObject.optional(),
});

type Question = z.output<typeof question>;

/**
 * Reads a question as a call. It decides nothing: one that it cannot place becomes the call's fault.
 * Throws an HttpError for a question that is malformed, or not the asker's to ask.
 */
export async function callOf(asker: Asker, given: JsonObject, signal: AbortSignal): Promise<Call> {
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
export function conformed<Schema extends z.ZodType>(schema: Schema, given: unknown): z.output<Schema> {
  const result = schema.safeParse(given);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw new HttpError(400, `${issue?.path.join('.') || 'The request'} ${issue?.message}.`);
}
