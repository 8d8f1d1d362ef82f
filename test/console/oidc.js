/** A real OpenID provider on loopback. Its login page has one field, "Account", and a button, "Log in". */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import Provider from 'oidc-provider';
import { keyPair } from '../support/keys.js';

const PAGE = `<!doctype html><html lang="en"><title>Provider</title><form method="post">
<label>Account <input name="account"></label><button>Log in</button></form></html>`;

/**
 * `accounts` has each account's claims by its `sub`, as in `{ controller: { groups: ['finance'] } }`. Any other name is
 * turned away. Put `oidc` under `console` in the configuration, start the server, and then call `admit` with the origin
 * that the browser will use. The caller calls `close`.
 *
 * With `tenant`, it is that tenant's own `login`. `client` changes the console's registration, and `settings` the provider's. `rewrite` may change any JSON answer.
 */
export async function startProvider(
  accounts,
  { tenant, client = {}, settings = {}, rewrite = (_, body) => body } = {},
) {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const credentials = { client_id: 'console', client_secret: randomUUID() };
  const { privateKey } = keyPair('rsa', { modulusLength: 2048 });

  function admit(...origins) {
    const redirect_uris = origins.map((origin) => `${origin}/console/oidc/callback${tenant ? `/${tenant}` : ''}`);
    const provider = new Provider(issuer, {
      clients: [{ ...credentials, redirect_uris, ...client }],
      jwks: { keys: [{ ...privateKey.export({ format: 'jwk' }), kid: 'only' }] },
      cookies: { keys: [randomUUID()] },
      claims: {
        openid: ['sub'],
        email: ['email', 'email_verified'],
        profile: ['preferred_username', 'oid'],
        groups: ['groups', 'realm'],
      },
      features: { devInteractions: { enabled: false } },
      pkce: { required: () => true },
      ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
      findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
      ...settings,
    });
    provider.use(async (context, next) => {
      await next();
      if (context.body?.constructor === Object) context.body = await rewrite(context.path, context.body);
    });
    const handle = provider.callback();
    server.removeAllListeners('request').on('request', (request, response) => {
      if (!request.url.startsWith('/interaction/')) return handle(request, response);
      return interact(provider, request, response).catch((error) => response.writeHead(400).end(error.message));
    });
  }

  async function interact(provider, request, response) {
    if (request.method === 'GET') return response.writeHead(200, { 'content-type': 'text/html' }).end(PAGE);
    const accountId = new URLSearchParams(await text(request)).get('account');
    if (!Object.hasOwn(accounts, accountId))
      return provider.interactionFinished(request, response, { error: 'access_denied' });
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    return provider.interactionFinished(request, response, result);
  }

  return {
    oidc: { issuer, ...credentials, scopes: ['email', 'groups'] },
    privateKey,
    admit,
    close() {
      server.closeAllConnections();
      return new Promise((resolve) => server.close(resolve));
    },
  };
}
