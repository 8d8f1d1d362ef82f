import { isAbsolute } from 'node:path';
import * as z from 'zod';
import { stringMap } from '../../core/request/declaration.ts';
import { absolutePath } from '../../resolve/paths.ts';
import { expand } from '../../util/env.ts';
import { strict, textOrNumber } from '../../util/fields.ts';
import type { Service } from './checked.ts';
import { providerWebhook } from './provider.ts';
import { serviceTls } from './schema.ts';
import { webUrl } from './serve.ts';

export const override = strict({
  url: webUrl.optional(),
  api: webUrl.optional(),
  headers: stringMap.optional(),
  args: z.array(textOrNumber).optional(),
  env: stringMap.optional(),
  tls: serviceTls.optional(),
  assertion: z.boolean().optional(),
  webhook: providerWebhook.optional(),
});

type Override = z.output<typeof override>;

/** The names of variables that tell a server where to connect. */
const ADDRESS = /host|url|endpoint|addr|proxy|domain|dsn|(^|_)(uri|server|base|site|instance|(pg)?port)s?$/i;

const CREDENTIAL = /^--?[\w-]*(key|token|secret|passw|auth|header)|:\/\/[^/]*:[^/]*@/i;

/** What the shared service was given goes only where the shared service points. `folder` is that of the tenant's file. */
export function overridden(shared: Service, own: Override, folder: string): Service {
  const { url, api = url, headers, args, env, tls, assertion } = own;
  const inherited = leadsElsewhere(shared, own) ? withoutCredentials(shared) : shared;
  const files = Object.entries(tls ?? {}).map(([part, path = '']) => [
    part,
    path.startsWith('${') ? path : absolutePath(path, folder),
  ]);
  return {
    ...inherited,
    url: shared.url && (url ?? shared.url),
    api: shared.api && (api ?? shared.api),
    headers: { ...without(inherited.headers, Object.keys(headers ?? {})), ...headers },
    args: args ?? shared.args,
    env: { ...inherited.env, ...env },
    tls: { ...inherited.tls, ...Object.fromEntries(files) },
    assertion: assertion ?? inherited.assertion,
    webhook: own.webhook ?? inherited.webhook,
  };
}

/** A shared service as a stored tenant has changed it. Even at the shared address it has only the tenant's credentials. */
export const leadingTo = (shared: Service, { url, api, headers, oauth, webhook }: Service): Service => ({
  ...withoutCredentials(shared),
  url: shared.url && (url ?? shared.url),
  api: shared.api && (api ?? shared.api),
  headers,
  oauth: oauth ?? (shared.oauth && true),
  webhook,
});

const withoutCredentials = (service: Service): Service => ({
  ...service,
  headers: {},
  env: {},
  tls: { ca: service.tls?.ca },
  oauth: service.oauth && true,
  assertion: false,
  webhook: undefined,
  // A tool with a host of its own would take the tenant's credentials to the shared API.
  tools: service.api ? new Map([...service.tools].filter(([, { http }]) => !http?.api)) : service.tools,
});

/** A flag for a credential, a URL with a password, or a variable that is not a path. */
export const mayBeSecret = (arg: string): boolean =>
  CREDENTIAL.test(arg) || (arg.includes('${') && !isAbsolute(placeOf(arg) ?? ''));

export function leadsElsewhere(shared: Service, { url, api = url, args = [], env = {} }: Override): boolean {
  if (shared.command === undefined) return api !== undefined && !isSamePlace(api, shared.url ?? shared.api);
  // Any argument could be an address.
  if (args.some((arg) => !shared.args.includes(arg))) return true;
  return Object.entries(env).some(([name, value]) => isAddress(name, value) && !isSamePlace(value, shared.env?.[name]));
}

const isAddress = (name: string, value: string): boolean =>
  ADDRESS.test(name) || placeOf(value)?.includes('://') === true;

const isSamePlace = (own: string, shared: string | undefined): boolean =>
  own === shared || (shared !== undefined && placeOf(own) !== undefined && placeOf(own) === placeOf(shared));

/** The origin of a URL of any scheme, or else the text. Undefined if it needs a variable that is not set. */
function placeOf(written: string): string | undefined {
  try {
    const text = expand(written);
    const url = URL.canParse(text) ? new URL(text) : undefined;
    return url?.host ? `${url.protocol}//${url.host}` : text;
  } catch {
    return undefined;
  }
}

/** Header names ignore letter case, so a tenant's `authorization` replaces the shared `Authorization`. */
const without = (headers: Record<string, string> = {}, names: readonly string[]) =>
  Object.fromEntries(
    Object.entries(headers).filter(([name]) => !names.some((each) => each.toLowerCase() === name.toLowerCase())),
  );
