/** An app is the OAuth client through which a person's agent calls: one that is configured, or that describes itself. */
import type { JSONWebKeySet } from 'jose';
import * as z from 'zod';
import { isSafeRedirect } from '../../deployment/config/clients.ts';
import { expand } from '../../util/env.ts';
import { digest } from '../../util/json.ts';
import { isLoopback } from '../../util/network.ts';
import { isName } from '../../util/text.ts';
import { OAuthError } from '../identity/error.ts';
import type { Tenants } from '../tenants.ts';
import { Documents } from './documents.ts';

const REGISTERED = 'app.';
const MAX_ID_LENGTH = 1200;
const MAX_NAME_LENGTH = 80;

export interface App {
  readonly id: string;
  /** What grants, rules and evidence call it. */
  readonly actor: string;
  /** Its own word, unless it is configured. */
  readonly name: string | undefined;
  readonly isConfigured: boolean;
  /** The host that serves its metadata document. */
  readonly publisher?: string;
  readonly redirectUris: readonly string[];
  /** With neither of these it is a public client. */
  readonly secret?: string | undefined;
  readonly keys?: (() => Promise<JSONWebKeySet>) | undefined;
}

/** RFC 7591's metadata, as far as it is used. Many clients also list a scheme of their own, which is left out. */
const description = z.object({
  client_name: z
    .string()
    .transform((name) => [...name].slice(0, MAX_NAME_LENGTH).join(''))
    .nullish(),
  redirect_uris: z
    .array(z.string())
    .max(32)
    .default([])
    .transform((uris) => uris.filter(isSafeRedirect)),
});

const document = description.extend({
  client_id: z.string(),
  token_endpoint_auth_method: z.enum(['none', 'private_key_jwt']).default('none'),
  client_secret: z.never().optional(),
  jwks: z.unknown().optional(),
  jwks_uri: z.string().optional(),
});

export const unknownApp = (why = 'the client is not known here') => new OAuthError('invalid_client', why, 401);

export const isOnLoopback = (uri: string): boolean => uri.startsWith('http:') && isLoopback(new URL(uri).hostname);

/** RFC 8252: an installed app listens on whichever port is free. */
const withoutPort = (uri: string): string =>
  isSafeRedirect(uri) && isOnLoopback(uri) ? uri.replace(/^(http:\/\/[^/?]+?):\d+(?=[/?]|$)/, '$1') : uri;

export const mayReturnTo = ({ redirectUris }: App, uri: string): boolean =>
  redirectUris.map(withoutPort).includes(withoutPort(uri));

/** Dynamic registration. Anyone may register anything, so the id is the description itself, and nothing is stored. */
export function register(metadata: unknown) {
  const { data } = description.safeParse(metadata);
  if (!data) throw new OAuthError('invalid_client_metadata', 'send a JSON object with up to 32 redirect_uris');
  if (data.redirect_uris.length === 0)
    throw new OAuthError('invalid_redirect_uri', 'a redirect URI must be https or on loopback, with no fragment');
  const kept = { client_name: data.client_name ?? undefined, redirect_uris: data.redirect_uris };
  const client_id = REGISTERED + Buffer.from(JSON.stringify(kept)).toString('base64url');
  if (client_id.length > MAX_ID_LENGTH)
    throw new OAuthError('invalid_client_metadata', 'the redirect URIs are too long');
  const grant_types = ['authorization_code', 'refresh_token'];
  return { client_id, ...kept, grant_types, response_types: ['code'], token_endpoint_auth_method: 'none' };
}

function registered(id: string): App {
  try {
    const metadata = register(JSON.parse(Buffer.from(id.slice(REGISTERED.length), 'base64url').toString()));
    const { client_name: name, redirect_uris: redirectUris } = metadata;
    // An app that registers again, on another port, is still the same actor.
    const mark = digest([name ?? null, redirectUris.map(withoutPort).sort()]).slice(-16);
    const words = name?.toLowerCase().match(/[a-z\d]+/g) ?? [];
    return { id, actor: `app:${[...words.slice(0, 3), mark].join('-')}`, name, isConfigured: false, redirectUris };
  } catch {
    throw unknownApp();
  }
}

/** It is spelled as it will be fetched, and has a path. */
function isDocumentUrl(id: string): boolean {
  const url = isName(id) && isSafeRedirect(id) ? new URL(id) : undefined;
  return url?.href === id && url.pathname !== '/';
}

export class Apps {
  readonly #tenants: Tenants;
  readonly #documents = new Documents();

  constructor(tenants: Tenants) {
    this.#tenants = tenants;
  }

  /** With `tenant`, that tenant's own clients count too. */
  async find(id: string, tenant: string | undefined): Promise<App> {
    const shared = this.#tenants.shared.clients;
    const own = tenant === undefined ? {} : ((await this.#tenants.configOf(tenant))?.clients ?? {});
    const listed = [own, shared].find((each) => Object.hasOwn(each, id))?.[id];
    const isDescribed = isDocumentUrl(id) && !listed?.secret && !listed?.redirect_uris.length;
    if (listed && isDescribed) {
      const app = await this.#described(id, Object.hasOwn(shared, id));
      return { ...app, name: listed.name ?? app.name, isConfigured: true };
    }
    if (listed) {
      const { name = id, redirect_uris: redirectUris, secret } = listed;
      return { id, actor: id, name, isConfigured: true, redirectUris, secret: secret && expand(secret) };
    }
    if (isDescribed && id.startsWith('https:')) return this.#described(id, false);
    if (id.startsWith(REGISTERED)) return registered(id);
    throw unknownApp();
  }

  /** A Client ID Metadata Document. Only one that the platform lists may be at an internal address. */
  async #described(id: string, mayBeInternal: boolean): Promise<App> {
    const read = (url: string) => this.#documents.read(url, mayBeInternal ? id : undefined);
    const { data } = document.safeParse(await read(id));
    if (data?.client_id !== id)
      throw unknownApp("the client's metadata document must have its own URL as client_id, and no shared secret");
    const keys = async () => (data.jwks ?? (await read(data.jwks_uri ?? id))) as JSONWebKeySet;
    return {
      id,
      actor: id,
      name: data.client_name ?? undefined,
      isConfigured: false,
      publisher: new URL(id).host,
      redirectUris: data.redirect_uris,
      keys: data.token_endpoint_auth_method === 'private_key_jwt' ? keys : undefined,
    };
  }
}
