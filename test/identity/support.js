import { hash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { calculateJwkThumbprint, importPKCS8, SignJWT } from 'jose';
import * as oauth from 'openid-client';
import { inject, onTestFinished } from 'vitest';
import { Credentials } from '../../src/engine/admin/credentials.ts';
import { Evidence } from '../../src/engine/admin/evidence.ts';
import { Grants } from '../../src/engine/admin/grants.ts';
import { keyPair } from '../support/keys.js';
import { createDatabase, hasPostgres } from '../support/postgres.js';
import { quickProject, rootGrant } from '../support/project.js';
import { credentials, serve } from '../support/served.js';

export const STATEMENT = '/ai/agent-authority.json';
export const EXCHANGE = 'urn:ietf:params:oauth:grant-type:token-exchange';
export const ACCESS_TOKEN = 'urn:ietf:params:oauth:token-type:access_token';
export const JWT = 'urn:ietf:params:oauth:token-type:jwt';
export const JWT_BEARER = 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer';

export const STORES = hasPostgres ? ['SQLite', 'PostgreSQL'] : ['SQLite'];
export const on = (store) => (store === 'SQLite' ? {} : { store: createDatabase(inject('cluster')) });

export const now = () => Math.floor(Date.now() / 1000);
export const details = (fields) => JSON.stringify([{ type: 'aadp_authority', ...fields }]);

export const SERVICES = {
  bank: { tools: { pay: { verbs: ['transact'] }, balance: { verbs: ['read'] } } },
  mail: { tools: { send: { verbs: ['communicate'] } } },
};

const KINDS = {
  ES256: ['ec', { namedCurve: 'P-256' }],
  Ed25519: ['ed25519'],
  RS256: ['rsa', { modulusLength: 2048 }],
  PS256: ['rsa', { modulusLength: 2048 }],
};

export async function newKey(alg = 'ES256') {
  const { publicKey, privateKey } = keyPair(...KINDS[alg]);
  const jwk = publicKey.export({ format: 'jwk' });
  return {
    jwk,
    privateJwk: privateKey.export({ format: 'jwk' }),
    pem: publicKey.export({ format: 'pem', type: 'spki' }),
    jkt: await calculateJwkThumbprint(jwk),
    cryptoKey: await importPKCS8(privateKey.export({ format: 'pem', type: 'pkcs8' }), alg),
    sign: (claims, header) => new SignJWT(claims).setProtectedHeader({ alg, ...header }).sign(privateKey),
  };
}

/** A DPoP proof for a GET of `url`. */
export const proofOf = (key, url, token, claims, header) =>
  key.sign(
    {
      htm: 'GET',
      htu: url,
      ath: token && hash('sha256', token, 'base64url'),
      iat: now(),
      jti: randomUUID(),
      ...claims,
    },
    { typ: 'dpop+jwt', jwk: key.jwk, ...header },
  );

export async function answerOf(pending) {
  const response = await pending;
  const text = await response.text();
  const { status, headers } = response;
  return { status, headers, challenge: headers.get('www-authenticate'), body: text ? JSON.parse(text) : undefined };
}

export const statementAt = (url, token, { scheme = 'Bearer', ...headers } = {}) =>
  answerOf(fetch(url + STATEMENT, { headers: { authorization: `${scheme} ${token}`, ...headers } }));

export const post = (url, form, headers) =>
  answerOf(fetch(url, { method: 'POST', headers, body: new URLSearchParams(form) }));

export const discover = (url, clientId, authentication, algorithm = 'oauth2') =>
  oauth.discovery(new URL(url), clientId, undefined, authentication, {
    algorithm,
    execute: [oauth.allowInsecureRequests],
  });

/** A server of the test's own, on loopback. */
export async function listen(handler) {
  const server = createServer(handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}

/** An issuer that publishes one key. Its tokens are for `human:owner`, through the client `agent:worker`. */
export async function outsideIssuer(url = 'https://idp.example') {
  const key = await newKey();
  const { url: jwks } = await listen((_, response) => response.end(JSON.stringify({ keys: [key.jwk] })));
  const usual = { iss: url, aud: 'procura', sub: 'human:owner', azp: 'agent:worker', exp: now() + 600 };
  return {
    entry: { url, jwks, audience: 'procura' },
    sign: (claims, header) => key.sign({ ...usual, jti: randomUUID(), ...claims }, header),
  };
}

/** The records of one type that the log has under a filter. */
export async function logged(tenant, type, filter) {
  const found = [];
  for await (const record of new Evidence(tenant).log(filter)) if (record.type === type) found.push(record);
  return found;
}

/** What an operator can do in one tenant of a project that is served at `url`. */
export async function tenantOf(files, url, name) {
  const admin = await credentials(files, name);
  return {
    ...admin,
    grants: new Grants(admin.tenant),
    /** Registers an agent, and gives it an `openid-client` configuration and a way to write requests by hand. */
    async agent(id, { alg, version = '1.0', namesContexts, audience = url } = {}) {
      const key = await newKey(alg);
      const { clientId } = await new Credentials(admin.tenant).addAgent(id, version, key.pem, { namesContexts });
      const assertion = (claims) =>
        key.sign({ iss: clientId, sub: clientId, aud: audience, jti: randomUUID(), exp: now() + 300, ...claims });
      const form = async (fields, claims) => ({
        client_assertion_type: JWT_BEARER,
        client_assertion: await assertion(claims),
        ...fields,
      });
      const client = audience === url ? await discover(url, clientId, oauth.PrivateKeyJwt(key.cryptoKey)) : undefined;
      const logIn = async (parameters, options) =>
        (await oauth.clientCredentialsGrant(client, { audience: 'bank', ...parameters }, options)).access_token;
      return { key, clientId, client, assertion, form, logIn };
    },
  };
}

/** A served project in which `agent:worker` holds the grant `root`, and may delegate it. */
export async function served(config = {}, more = {}) {
  const files = quickProject({ 'procura.yaml': { services: SERVICES, ...config }, ...more });
  const { url } = await serve(files);
  const tenant = await tenantOf(files, url);
  await tenant.grants.issue(rootGrant({ delegation: { redelegation: true, max_depth: 2 } }));
  return { files, url, ...tenant };
}

/** Sends a call to `/v1/decide` or `/v1/reserve`. */
export const ask = (url, step, token, call) =>
  answerOf(
    fetch(`${url}/v1/${step}`, {
      method: 'POST',
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
      body: JSON.stringify({ tool: 'bank/pay', args: {}, ...call }),
    }),
  );
