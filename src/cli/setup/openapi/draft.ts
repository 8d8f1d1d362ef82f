/** Drafts a service for the HTTP gateway from an OpenAPI description: one tool for each operation. */

import { outlineOf } from '../../../core/request/route.ts';
import { profileNamed } from '../../../deployment/config/profiles.ts';
import { endsInPayment, namesPayment } from '../../../resolve/guess/money.ts';
import { type Guess, ROUTINE } from '../../../resolve/guess/verbs.ts';
import { type JsonObject, listOr, objectOr, stringOf, withValueAt } from '../../../util/json.ts';
import { fold } from '../../../util/text.ts';
import { invalid } from '../files.ts';
import { variableName } from '../launch.ts';
import { profiledOperation } from '../profiled.ts';
import { firstFree } from '../project.ts';
import { type DraftedService, type DraftedTool, draftTool } from '../tool.ts';
import { type OpenApi, withMember, withoutProse } from './document.ts';
import { knownApi } from './known-apis.ts';
import { baseAmong, type Operation, operationOf } from './operation.ts';

const MAX_OPERATIONS = 5000;
const METHODS = ['get', 'head', 'post', 'put', 'patch', 'delete'];

export const titleOf = ({ root }: OpenApi): string =>
  stringOf(objectOr(root.info).title ?? 'api')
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
  const known = knownApi(api.root);
  const all = stated.flatMap(({ path, item, method }) => {
    try {
      return operationOf(api, method, path, item, known);
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      leaveOut(`${method.toUpperCase()} ${path}`, error.message);
      return [];
    }
  });

  const kept = new Map<string, Operation>();
  for (const operation of all) {
    const rival = kept.get(outlineOf(operation.route));
    if (rival) leaveOut(operation.route.text, `a request for it could also match ${rival.route.text}`);
    else kept.set(outlineOf(operation.route), operation);
  }
  if (kept.size === 0)
    throw invalid(['the API has no operation that the gateway can pass on', ...warnings.slice(0, 10)].join('\n'));
  for (const { path, method } of stated) excludeFromWider(kept, method, path);

  const profile = known && profileNamed(known.profile, []);
  const names = new Set(profile?.tools.keys());
  const tools = Array.from(kept.values(), (operation) => {
    const shipped = profile && profiledOperation(name, profile, operation);
    if (shipped) return shipped;
    const id = firstFree(operation.id, (each) => names.has(each));
    names.add(id);
    return toolOf(name, { ...operation, id }, known !== undefined);
  });
  for (const base of new Set(all.flatMap(({ http }) => http.api ?? [])))
    warnings.push(`${name}: some operations go to ${base}, with the same credential. See their http.api.`);
  const settings = {
    api: baseAmong(api.root.servers) ?? `\${${variableName(name, 'url')}}`,
    headers: headersOf(name, api),
    ...(tools.some(({ profiled }) => profiled) ? { profile: profile?.name } : { exponents: profile?.exponents }),
  };
  const needed = JSON.stringify(settings).match(/(?<=\$\{)\w+/g);
  if (needed) warnings.push(`${name}: set ${needed.join(' and ')} in the environment of "procura serve".`);
  if (!settings.headers && Object.keys(schemesOf(api)).length > 0)
    warnings.push(`${name}: the API takes its credential outside the headers, so the draft sends none.`);
  return { name, settings, tools, folders: [], extra: { resources: [], verbs: [] }, warnings };
}

/**
 * Has each route that differs from a path only in one `{name}` refuse the path's fixed segment there, in any letter case.
 * It then cannot stand in for an operation that was left out, or that someone deletes from the draft.
 */
function excludeFromWider(kept: ReadonlyMap<string, Operation>, method: string, path: string): void {
  const parts = path
    .split('/')
    .filter(Boolean)
    .map((part) => (/^\{[\w-]+\}$/.test(part) ? '{}' : fold(part)));
  for (const [index, fixed] of parts.entries()) {
    const wider = kept.get([method.toUpperCase(), ...parts.with(index, '{}')].join('/'));
    const segment = wider?.route.segments[index];
    if (!wider || typeof segment !== 'object' || !/^[\w.~:@$,=+-]+$/.test(fixed)) continue;
    const own = objectOr(objectOr(wider.schema.properties)[segment.name]);
    const spelled = fixed.replace(/[a-z.$+]/g, (char) => `[${[...new Set([char, char.toUpperCase()])].join('')}]`);
    const pattern = [objectOr(own.not).pattern, `^${spelled}$`].filter(Boolean).join('|');
    wider.schema = withValueAt(wider.schema, ['properties', segment.name], {
      ...own,
      not: { type: 'string', pattern },
    });
  }
}

function toolOf(
  service: string,
  { id, description, route, http, schema, source }: Operation,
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
    .map((segment) =>
      typeof segment === 'string' ? segment.replaceAll('$', '%24') : `{${segment.spans ? '+' : ''}${segment.name}}`,
    );
  const hidden = secret?.filter((argument) => !variables.includes(argument));
  const counted = [declared.money?.amount, declared.money?.currency].filter((each) => typeof each === 'string');
  const terms = Object.entries(http).filter(([, value]) => value?.length);
  const named = [...counted.map((argument) => (each ? `${each}.${argument}` : argument)), ...(hidden ?? [])];
  return {
    ...tool,
    name: id,
    declared: {
      route: route.text,
      http: terms.length > 0 ? Object.fromEntries(terms) : undefined,
      ...declared,
      each,
      resources: each ? undefined : [[`mcp://${service}`, ...path].join('/'), ...resources],
      secret: hidden?.length ? hidden : undefined,
      schema: withoutProse(named.map((argument) => argument.split('.')).reduce(withMember, schema)),
    },
  };
}

const schemesOf = (api: OpenApi) => objectOr(objectOr(api.root.components).securitySchemes);

/** The header of the API's first way to authenticate that is one. */
function headersOf(service: string, api: OpenApi): object | undefined {
  const schemes = schemesOf(api);
  const asked = listOr(api.root.security).flatMap((each) => Object.keys(objectOr(each)));
  for (const key of [...asked, ...Object.keys(schemes)]) {
    const { type, scheme, name, in: place } = api.follow(schemes[key]);
    const reference = (what: string) => `\${${variableName(service, what)}}`;
    if (type === 'apiKey' && place === 'header') return { [stringOf(name)]: reference('key') };
    if (type === 'http' && /^basic$/i.test(stringOf(scheme))) return { Authorization: `Basic ${reference('token')}` };
    if (['http', 'oauth2', 'openIdConnect'].includes(stringOf(type)))
      return { Authorization: `Bearer ${reference('token')}` };
  }
  return undefined;
}
