/** Drafts a service for the HTTP gateway from an OpenAPI description: one tool for each operation. */

import { parseRoute, type Route, routesOverlap } from '../../core/request/route.ts';
import type { Source } from '../../resolve/guess/members.ts';
import { endsInPayment, namesPayment } from '../../resolve/guess/money.ts';
import { type Guess, ROUTINE } from '../../resolve/guess/verbs.ts';
import { validatorOf } from '../../resolve/schema.ts';
import { messageOf } from '../../util/errors.ts';
import { type Json, type JsonObject, listOr, objectOr, withValueAt } from '../../util/json.ts';
import { fold } from '../../util/text.ts';
import { invalid } from './files.ts';
import { knownApi } from './known-apis.ts';
import { variableName } from './launch.ts';
import { type OpenApi, withMember, withoutProse } from './openapi-document.ts';
import { firstFree } from './project.ts';
import { type DraftedService, type DraftedTool, draftTool } from './tool.ts';

const MAX_OPERATIONS = 5000;
const METHODS = ['get', 'head', 'post', 'put', 'patch', 'delete'];

interface Operation {
  readonly id: string;
  readonly description: string;
  readonly route: Route;
  schema: JsonObject;
  readonly source: Source;
}

export const titleOf = ({ root }: OpenApi): string =>
  String(objectOr(root.info).title ?? 'api')
    .toLowerCase()
    .replace(/\s+api\b/, '');

export function draftApi(name: string, api: OpenApi): DraftedService {
  const warnings: string[] = [];
  const leaveOut = (route: string, why: string) =>
    warnings.push(`${name}: ${route} is left out, and so refused: ${why}.`);
  const stated = Object.entries(objectOr(api.root.paths))
    .filter(([path]) => path.startsWith('/'))
    .flatMap(([path, given]) => {
      const item = api.follow(given);
      return METHODS.filter((method) => item[method]).map((method) => ({ path, item, method }));
    });
  if (stated.length > MAX_OPERATIONS) throw invalid(`the API has more than ${MAX_OPERATIONS} operations`);
  const all = stated.flatMap(({ path, item, method }) => {
    try {
      return operationOf(api, method, path, item);
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      leaveOut(`${method.toUpperCase()} ${path}`, error.message);
      return [];
    }
  });

  // Of two routes that one request could match, the wider stays, and is kept from standing in for the other.
  const kept = new Set<Operation>();
  for (const operation of all.toSorted((a, b) => b.route.variables.length - a.route.variables.length)) {
    const rivals = [...kept].filter(({ route }) => routesOverlap(route, operation.route));
    for (const rival of rivals) exclude(rival, operation.route);
    if (rivals[0]) leaveOut(operation.route.text, `a request for it could also match ${rivals[0].route.text}`);
    else kept.add(operation);
  }
  if (kept.size === 0)
    throw invalid(['the API has no operation that the gateway can pass on', ...warnings.slice(0, 10)].join('\n'));

  const known = knownApi(api.root);
  const names = new Set<string>();
  const tools = all
    .filter((operation) => kept.has(operation))
    .map((operation) => {
      const id = firstFree(operation.id, (each) => names.has(each));
      names.add(id);
      return toolOf(name, { ...operation, id }, known !== undefined);
    });
  const settings = {
    api: baseOf(api) ?? `\${${variableName(name, 'url')}}`,
    headers: headersOf(name, api),
    exponents: known?.exponents,
  };
  const needed = JSON.stringify(settings).match(/(?<=\$\{)\w+/g);
  if (needed) warnings.push(`${name}: set ${needed.join(' and ')} in the environment of "procura serve".`);
  if (!settings.headers && Object.keys(schemesOf(api)).length > 0)
    warnings.push(`${name}: the API takes its credential outside the headers, so the draft sends none.`);
  return { name, settings, tools, folders: [], extra: { resources: [], verbs: [] }, warnings };
}

/** Throws a RangeError that says why the gateway could not pass it on. */
function operationOf(api: OpenApi, method: string, path: string, item: JsonObject): Operation {
  const operation = api.follow(item[method]);
  const given = [...listOr(item.parameters), ...listOr(operation.parameters)].map((each) => api.follow(each));
  const parameters = [...new Map(given.map((each) => [`${each.in} ${each.name}`, each])).values()];
  const header = parameters.find(
    (each) =>
      each.required &&
      ['header', 'cookie'].includes(String(each.in)) &&
      !/^(accept(-language)?|content-type|authorization|if-(none-)?match|idempotency-key)$/i.test(String(each.name)),
  );
  if (header) throw new RangeError(`it needs the ${header.in} ${header.name}, which the gateway does not pass on`);

  const hasBody = ['post', 'put', 'patch'].includes(method);
  const query = parameters.filter((each) => each.in === 'query').map((each) => String(each.name));
  const named = query.filter((each) => hasBody || !/^[\w$-]+$/.test(each));
  let route: Route;
  try {
    route = parseRoute(`${method.toUpperCase()} ${path}${named.length > 0 ? `?${named.join('&')}` : ''}`);
  } catch (error) {
    throw new RangeError(`its route ${messageOf(error)}`);
  }

  const statedBody = bodyOf(api.follow(operation.requestBody), hasBody);
  const body = api.schemaOf(statedBody);
  if (body.type && ![body.type].flat().includes('object')) throw new RangeError('its body is not a JSON object');
  const inUrl = parameters.filter(
    (each) => each.in === 'query' || (each.in === 'path' && route.variables.includes(String(each.name))),
  );
  const schemaOf = ({ schema, description, style = 'form', explode = style === 'form' }: JsonObject): JsonObject => {
    const own = { ...(typeof description === 'string' && { description }), ...api.schemaOf(schema) };
    // A list that is written `a,b` reaches the gateway as one text.
    return 'items' in own && !explode ? { type: 'string' } : own;
  };
  const properties = Object.fromEntries<Json>([
    ...Object.entries(objectOr(body.properties)),
    ...route.variables.map((variable) => [variable, { type: 'string' }] as const),
    ...inUrl.map((each) => [String(each.name), schemaOf(each)] as const),
  ]);
  const twice = [...route.variables, ...query].find((each) => listOr(body.required).includes(each));
  if (twice) throw new RangeError(`it needs "${twice}" both in its URL and in its body`);
  const required = [
    ...route.variables,
    ...inUrl.filter((each) => each.required).map((each) => String(each.name)),
    ...listOr(body.required),
  ];
  const schema = {
    type: 'object',
    ...(Object.keys(properties).length > 0 && { properties }),
    ...(required.length > 0 && { required: [...new Set(required)] }),
    ...(body.additionalProperties === false && { additionalProperties: false }),
  };
  try {
    validatorOf(schema);
  } catch (error) {
    throw new RangeError(`its schema cannot be compiled: ${messageOf(error)}`);
  }
  const id = String(operation.operationId ?? '')
    .replace(/[^\w.-]+/g, '_')
    .replace(/^_+|_+$/g, '');
  return {
    id: (id || `${method} ${path}`.replace(/\W+/g, '_').replace(/_$/, '')).slice(0, 128),
    description: String(operation.summary ?? operation.description ?? ''),
    route,
    schema,
    source: api.sourceOf({
      properties: Object.fromEntries(
        inUrl.map((each) => [each.name, { allOf: [each.schema ?? {}], description: each.description ?? '' }]),
      ),
      required,
      allOf: [statedBody],
    }),
  };
}

function bodyOf({ content, required }: JsonObject, isPassedOn: boolean): JsonObject {
  const types = Object.entries(objectOr(content));
  const json = types.find(([type]) => /^(application\/(json|\*)|\*\/\*)\s*(;|$)/i.test(type));
  if (!isPassedOn && required) throw new RangeError('its method has no body at the gateway');
  if (!isPassedOn || types.length === 0) return {};
  if (!json) throw new RangeError('its body is not application/json');
  return objectOr(objectOr(json[1]).schema);
}

/** Has a `{name}` of the wider route refuse the fixed segment that the other has there, in any letter case. */
function exclude(wider: Operation, other: Route): void {
  const theirs = other.segments.filter(Boolean);
  for (const [index, segment] of wider.route.segments.filter(Boolean).entries()) {
    const fixed = theirs[index];
    if (typeof segment === 'string' || typeof fixed !== 'string') continue;
    const own = objectOr(objectOr(wider.schema.properties)[segment.name]);
    const spelled = fold(fixed).replace(
      /[a-z.$+]/g,
      (char) => `[${[...new Set([char, char.toUpperCase()])].join('')}]`,
    );
    const pattern = [objectOr(own.not).pattern, `^${spelled}$`].filter(Boolean).join('|');
    wider.schema = withValueAt(wider.schema, ['properties', segment.name], {
      ...own,
      not: { type: 'string', pattern },
    });
    return;
  }
}

function toolOf(
  service: string,
  { id, description, route, schema, source }: Operation,
  countsMinor: boolean,
): DraftedTool {
  const { method, segments, variables } = route;
  const reads = method === 'GET' || method === 'HEAD';
  // An id such as `post-payments` repeats the method, and says nothing of posting a message.
  const name = id.replace(/^post[-_](?=\w)/, '');
  const last = segments.findLast(Boolean);
  const isPayment = method === 'POST' && (namesPayment(name) || (typeof last === 'string' && endsInPayment(last)));
  const byMethod = (guess: Guess, needsAmount: boolean): Guess => {
    const risky = guess.basis === 'nothing' ? [] : guess.verbs.filter((verb) => !ROUTINE.includes(verb));
    if (method === 'DELETE') return { verbs: [...new Set(['delete', ...risky] as const)], basis: 'method' };
    if (reads && needsAmount && risky.includes('transact')) return guess;
    // A capture or a reversal moves money without naming a sum.
    if (isPayment && !risky.includes('transact') && (needsAmount || !guess.verbs.includes('read')))
      return { verbs: [...risky.filter((verb) => verb !== 'publish'), 'transact'], basis: 'name' };
    // The nouns of a read, as in `transfers_list`, say nothing of what it does.
    const kept = reads
      ? risky.filter((verb) => ['delete', 'execute', 'communicate', 'issue_credential'].includes(verb))
      : risky;
    if (kept.length > 0) return guess;
    return { verbs: reads ? ['read'] : [method === 'POST' ? 'create' : 'update', 'publish'], basis: 'method' };
  };
  const annotations: JsonObject = reads ? { readOnlyHint: true } : {};
  const tool = draftTool(
    { name, description, schema, annotations, source, money: { isPayment, countsMinor } },
    byMethod,
  );
  const { each, resources = [], secret, ...declared } = tool.declared;
  const path = segments
    .filter(Boolean)
    .map((segment) => (typeof segment === 'string' ? segment.replaceAll('$', '%24') : `{${segment.name}}`));
  const hidden = secret?.filter((argument) => !variables.includes(argument));
  const counted = [declared.money?.amount, declared.money?.currency].filter((each) => typeof each === 'string');
  const named = [...counted.map((argument) => (each ? `${each}.${argument}` : argument)), ...(hidden ?? [])];
  return {
    ...tool,
    name: id,
    declared: {
      route: route.text,
      ...declared,
      each,
      resources: each ? undefined : [[`mcp://${service}`, ...path].join('/'), ...resources],
      secret: hidden?.length ? hidden : undefined,
      schema: withoutProse(named.map((argument) => argument.split('.')).reduce(withMember, schema)),
    },
  };
}

function baseOf({ root }: OpenApi): string | undefined {
  const { url, variables } = objectOr(listOr(root.servers)[0]);
  const filled = String(url).replace(/\{(\w+)\}/g, (whole, name) =>
    String(objectOr(objectOr(variables)[name]).default ?? whole),
  );
  // A `${NAME}` from someone else's file would send the environment to their host.
  return /^https?:\/\/[^\s{}]+$/.test(filled) ? filled.replace(/\/$/, '') : undefined;
}

const schemesOf = (api: OpenApi) => objectOr(objectOr(api.root.components).securitySchemes);

/** The header of the API's first way to authenticate that is one. */
function headersOf(service: string, api: OpenApi): object | undefined {
  const schemes = schemesOf(api);
  const asked = listOr(api.root.security).flatMap((each) => Object.keys(objectOr(each)));
  for (const key of [...asked, ...Object.keys(schemes)]) {
    const { type, scheme, name, in: place } = api.follow(schemes[key]);
    const reference = (what: string) => `\${${variableName(service, what)}}`;
    if (type === 'apiKey' && place === 'header') return { [String(name)]: reference('key') };
    if (type === 'http' && /^basic$/i.test(String(scheme))) return { Authorization: `Basic ${reference('token')}` };
    if (['http', 'oauth2', 'openIdConnect'].includes(String(type)))
      return { Authorization: `Bearer ${reference('token')}` };
  }
  return undefined;
}
