/** An authorization request. It stays in the browser's address and is checked at each step, so a stranger stores nothing. */
import { parseResource } from '../identity/access.ts';
import { tenantAt } from '../identity/entrance.ts';
import { invalidRequest, OAuthError } from '../identity/error.ts';
import { type App, type Apps, mayReturnTo } from './apps.ts';

type Parameters = ReadonlyMap<string, string>;

const THUMBPRINT = /^[\w-]{43}$/;

/** Who asks, and where their answer goes. */
export interface Asker {
  readonly app: App;
  readonly redirectUri: string;
  readonly state: string | undefined;
  readonly origin: string;
}

export interface Authorization extends Asker {
  readonly resource: string;
  readonly service: string;
  readonly entrance: string | undefined;
  readonly challenge: string;
  readonly scope: string | undefined;
  readonly boundTo: string | undefined;
}

/** Until this has passed, nothing may be sent to the redirect URI. */
export async function askerOf(apps: Apps, parameters: Parameters, origin: string): Promise<Asker> {
  const entrance = parseResource(parameters.get('resource') ?? '', origin)?.entrance;
  const app = await apps.find(parameters.get('client_id') ?? '', entrance && tenantAt(entrance));
  const redirectUri = parameters.get('redirect_uri') ?? (app.redirectUris.length === 1 ? app.redirectUris[0] : '');
  if (!redirectUri || !mayReturnTo(app, redirectUri)) throw invalidRequest("redirect_uri is not one of the client's");
  return { app, redirectUri, state: parameters.get('state'), origin };
}

export function authorizationOf(asker: Asker, parameters: Parameters): Authorization {
  if (parameters.get('response_type') !== 'code')
    throw new OAuthError('unsupported_response_type', 'response_type must be code');
  const [challenge = '', boundTo] = [parameters.get('code_challenge'), parameters.get('dpop_jkt')];
  if (parameters.get('code_challenge_method') !== 'S256' || !THUMBPRINT.test(challenge))
    throw invalidRequest('a code_challenge is required, with the method S256');
  if (boundTo !== undefined && !THUMBPRINT.test(boundTo)) throw invalidRequest('dpop_jkt is not a thumbprint');
  // Any name passes here, so that a stranger learns of no service and no tenant.
  const place = parseResource(parameters.get('resource') ?? '', asker.origin);
  if (!place) throw new OAuthError('invalid_target', `name one service, as in resource=${asker.origin}/mcp/SERVICE`);
  return { ...asker, ...place, challenge, boundTo, scope: parameters.get('scope') };
}

/** The way back to the client, with the issuer that RFC 9207 asks for. */
export function answerTo({ redirectUri, state, origin }: Asker, answer: Record<string, string>): string {
  const query = new URLSearchParams({ ...answer, ...(state && { state }), iss: origin });
  return `${redirectUri}${redirectUri.includes('?') ? '&' : '?'}${query}`;
}
