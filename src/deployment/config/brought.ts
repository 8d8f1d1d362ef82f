/** The configuration of a tenant that lives in the store. Its settings came through the API, so nothing in them is trusted. */

import { isIP } from 'node:net';
import { compilePolicy } from '../../core/policy/compile.ts';
import { policyDocument } from '../../core/policy/rules.ts';
import { asksOwnApi, sourcesOf, type Tool } from '../../core/request/tool.ts';
import { bare } from '../../util/addresses.ts';
import { conform, objectSource, type Path } from '../../util/document.ts';
import { lendVariables } from '../../util/env.ts';
import { refusal } from '../../util/errors.ts';
import { Fence } from '../../util/fence.ts';
import { isList, isObject, type Json, type JsonObject } from '../../util/json.ts';
import { suggest } from '../../util/text.ts';
import { type Config, type Service, sharedFrom } from './config.ts';
import { tenantLogin } from './console.ts';
import { leadingTo } from './override.ts';
import { BRINGABLE, nameOf, type Shape } from './platform.ts';
import { checkIssuer } from './serve.ts';
import { templates } from './templates.ts';
import { ownIssuers } from './tenant.ts';

export interface Brought {
  readonly settings: JsonObject;
  readonly secrets: Readonly<Record<string, string>>;
}

const INVALID = 'CONFIGURATION_INVALID';

const problem = (at: Path, what: string) => refusal(INVALID, `${at.join('.')}: ${what}`);

/** Throws CONFIGURATION_INVALID for whatever a tenant may not bring. `scope` is this tenant's alone, in any deployment. */
export function withBrought(shared: Config, id: string, { settings, secrets }: Brought, scope: string): Config {
  refuseUnlisted(settings, BRINGABLE, []);
  const { policy, issuers, services = {}, ...rest } = settings;
  if (!isObject(services)) throw problem(['services'], 'must be a mapping');
  const fence = new Fence(shared.platform.tenants_reach);
  const { login, ...named } = withOwnVariables({ ...rest, services }, [], secrets, scope) as JsonObject;
  // Nothing in these two is secret, and others may read them.
  withOwnVariables({ issuers: issuers ?? null }, [], {}, scope);
  const own = sharedFrom(objectSource(named, 'settings'), undefined, []);
  const brought = Array.from(own.services.values(), (service) =>
    fenced(service, shared.services.get(service.name), services[service.name] as JsonObject, fence),
  );
  // Whoever writes `people` chooses who is written to, so a tenant that does must bring its own means of sending.
  const lent = shared.platform.tenants_bring?.includes('people') === false ? shared : undefined;
  const config: Config = {
    ...shared,
    tenant: id,
    isStored: true,
    people: own.people,
    templates:
      'templates' in rest ? conform(objectSource(named.templates, 'templates'), templates, INVALID) : shared.templates,
    login: login === undefined ? undefined : { ...conform(objectSource(login, 'login'), tenantLogin, INVALID), fence },
    clients: 'clients' in rest ? own.clients : shared.clients,
    obligations: withOwnEndpoints(shared.obligations, own.obligations, 'obligations', fence),
    hints: withOwnEndpoints(shared.hints, own.hints, 'hints', fence),
    stateProviders: withOwnEndpoints(shared.stateProviders, own.stateProviders, 'state_providers', fence),
    webhook: own.webhook ? { ...own.webhook, fence } : shared.webhook,
    slack: own.slack ? { ...own.slack, fence } : lent?.slack,
    mail: own.mail ? { ...own.mail, fence } : lent?.mail,
    services: new Map([...shared.services, ...brought.map((service) => [service.name, service] as const)]),
    tenantIssuers: ownIssuers(objectSource({ issuers }, 'settings'), nameOf(id)).map((each) => ({ ...each, fence })),
    tenantPolicy: policy === undefined ? undefined : policyIn(policy, shared),
  };
  for (const issuer of config.tenantIssuers) checkIssuer(issuer, config);
  return config;
}

/** Makes the secrets available to the configuration that `withBrought` gave for the same scope. */
export const lendSecrets = ({ secrets }: Brought, scope: string): void => lendVariables(scope, secrets);

function refuseUnlisted(value: Json | undefined, shape: Shape, at: Path): void {
  if (shape === true) return;
  if (isList(value)) for (const [index, each] of value.entries()) refuseUnlisted(each, shape, [...at, index]);
  for (const [key, each] of Object.entries(isObject(value) ? value : {})) {
    const inner = Object.hasOwn(shape, key) ? shape[key] : shape['*'];
    if (!inner) throw problem([...at, key], `a tenant cannot bring this. ${suggest(key, Object.keys(shape))}`);
    refuseUnlisted(each, inner, [...at, key]);
  }
}

/** Makes each `${NAME}` stand for the tenant's secret. No other `${` is left, so nothing can read the environment. */
function withOwnVariables(value: Json, at: Path, secrets: Brought['secrets'], scope: string): Json {
  if (isList(value)) return value.map((each, index) => withOwnVariables(each, [...at, index], secrets, scope));
  if (isObject(value)) {
    if (Object.keys(value).some((key) => key.includes('${'))) throw problem(at, 'a key cannot name a secret');
    const within = ([key, each]: [string, Json]) => [key, withOwnVariables(each, [...at, key], secrets, scope)];
    return Object.fromEntries(Object.entries(value as Record<string, Json>).map(within));
  }
  if (typeof value !== 'string') return value;
  return value.replace(/\$\{(?:(\w+)\})?/g, (whole, name?: string) => {
    if (name !== undefined && Object.hasOwn(secrets, name)) return `\${${name}__${scope}}`;
    throw problem(at, at[0] === 'issuers' ? 'cannot name a secret' : `${whole} is not one of the tenant's secrets`);
  });
}

/** Tells whoever makes a change of an address that could never be reached. It is the fence that holds it off. */
export function refuseInternal(value: Json | undefined, fence: Fence, at: Path = []): void {
  if (isList(value) || isObject(value))
    for (const [key, each] of Object.entries(value)) refuseInternal(each, fence, [...at, key]);
  if (typeof value !== 'string' || !/^(url|api|jwks|issuer)$/.test(String(at.at(-1)))) return;
  const { hostname = '' } = URL.parse(value.replace(/^smtp/, 'http')) ?? {};
  const address = /(^|\.)localhost\.?$/.test(hostname) ? '127.0.0.1' : bare(hostname);
  if (isIP(address) && !fence.allows(address))
    throw problem(at, `${hostname} is an internal address. The platform can open a range with platform.tenants_reach.`);
}

/** The platform's rules rest on the platform's endpoints, so a tenant can add to those, and replace none. */
function withOwnEndpoints<Endpoint>(
  shared: ReadonlyMap<string, Endpoint>,
  own: ReadonlyMap<string, Endpoint>,
  key: string,
  fence: Fence,
): Map<string, Endpoint> {
  const all = new Map(shared);
  for (const [name, each] of own) {
    if (shared.has(name)) throw problem([key, name], "this one is the platform's. Give yours another name.");
    all.set(name, typeof each === 'object' ? { ...each, fence } : each);
  }
  return all;
}

/** The others read the platform's disk. */
const KINDS = ['template', 'uri', 'url', 'remote_path', 'sql'];

function fenced(own: Service, shared: Service | undefined, written: JsonObject, fence: Fence): Service {
  const at = ['services', own.name];
  if (shared) return { ...redirected(shared, own, written), fence };
  if (own.url === undefined && own.api === undefined) throw problem(at, 'needs url or api');
  // A profile brings tools that the settings do not show.
  for (const tool of own.tools.values()) {
    if (tool.resources.some(({ kind }) => !KINDS.includes(kind)) || sourcesOf(tool).some((each) => !('url' in each)))
      throw problem(at, `the tool ${tool.name} needs the platform's files or functions`);
  }
  return { ...own, fence, isBrought: true };
}

/** A service of the platform's keeps its tools, which the platform's rules rest on, and loses its credentials. */
function redirected(shared: Service, own: Service, written: JsonObject): Service {
  const at = ['services', own.name];
  const changeable = [shared.url === undefined ? 'api' : 'url', 'headers', 'oauth', 'webhook'];
  if (shared.url === undefined && shared.api === undefined)
    throw problem(at, "this service is the platform's, and has no URL to change. Give yours another name.");
  const fixed = Object.keys(written).find((key) => !changeable.includes(key));
  if (fixed) throw problem([...at, fixed], `this service is the platform's, so only ${changeable.join(', ')} change`);
  const service = leadingTo(shared, own);
  const sentThere = (tool: Tool) => [tool.http, sourcesOf(tool).filter(asksOwnApi)];
  if ([...service.tools.values()].some((tool) => JSON.stringify(sentThere(tool)).includes('${')))
    throw problem(at, "its tools send the platform's variables, so it cannot be changed. Give yours another name.");
  return service;
}

function policyIn(policy: Json, { bundleKeys }: Config) {
  if (bundleKeys) throw problem(['policy'], 'only signed bundles decide here. Release one for this tenant.');
  if (!isObject(policy)) throw problem(['policy'], 'must be the policy itself, and not the name of a file');
  const source = objectSource(policy, 'policy');
  conform(source, policyDocument, 'POLICY_BUNDLE_INVALID');
  return compilePolicy(source);
}
