import { randomUUID } from 'node:crypto';
import { CrossAppAccessProvider, requestJwtAuthorizationGrant } from '@modelcontextprotocol/client';
import { expect, onTestFinished, test } from 'vitest';
import { answerOf, newKey, now, outsideIssuer, proofOf, tenantOf } from '../identity/support.js';
import { connect } from '../support/consent.js';
import { call, company, listen } from './support.js';

const grant_type = 'urn:ietf:params:oauth:grant-type:jwt-bearer';
const TYPED = { typ: 'oauth-id-jag+jwt' };

test("the company's provider vouches for the SDK's client, within its scopes, and for nothing else", async () => {
  const [issuer, bystander, stranger] = await Promise.all(
    ['https://idp.example', 'https://other.example', 'https://idp.example'].map((url) => outsideIssuer(url)),
  );
  const { site, origin, resource, ran, post, statement } = await company({
    config: {
      issuers: [{ ...issuer.entry, templates: 'paying' }, bystander.entry],
      clients: { desk: { secret: 's3cret' }, other: { secret: 's3cret' } },
    },
  });
  const usual = {
    sub: 'ada',
    azp: undefined,
    client_id: 'desk',
    groups: ['finance'],
    aud: origin,
    resource,
    iat: now(),
  };
  const sign = (claims, header = TYPED, by = issuer) => by.sign({ ...usual, jti: randomUUID(), ...claims }, header);
  const tokenEndpoint = await listen(async (request, response) => {
    const asked = new URLSearchParams(Buffer.concat(await request.toArray()).toString());
    const access_token = await sign({
      aud: asked.get('audience'),
      resource: asked.get('resource'),
      scope: 'bank.read',
    });
    response.end(
      JSON.stringify({ access_token, issued_token_type: asked.get('requested_token_type'), token_type: 'N_A' }),
    );
  });
  const provider = new CrossAppAccessProvider({
    ...{ clientId: 'desk', clientSecret: 's3cret', expectedIssuer: origin },
    async assertion({ authorizationServerUrl: audience, resourceUrl }) {
      const asked = { tokenEndpoint, audience, resource: resourceUrl, idToken: 'id', clientId: 'desk' };
      return (await requestJwtAuthorizationGrant(asked)).jwtAuthGrant;
    },
  });
  const client = await connect(resource, provider);
  onTestFinished(() => client.close());
  expect([await call(client, 'balance'), await call(client, 'pay', 5)]).toEqual(['done', 'SCOPE_INSUFFICIENT']);
  expect(provider.tokens()).not.toHaveProperty('refresh_token');
  const { body: grant } = await statement(provider.tokens());
  expect(grant).toMatchObject({
    principal: { id: 'ada' },
    actor: { id: 'desk' },
    authority_source: { type: 'enterprise_managed', issuer: 'https://idp.example' },
  });

  const trade = async (assertion, fields, headers) =>
    (
      await post(
        'token',
        { grant_type, assertion: await assertion, client_id: 'desk', client_secret: 's3cret', ...fields },
        headers,
      )
    ).body;
  async function paysWith(scope, wanted) {
    const { access_token } = await trade(sign({ scope }), { scope: wanted });
    const agent = await connect(resource, { token: async () => access_token });
    return call(agent, 'pay', 1).finally(() => agent.close());
  }
  expect(await paysWith('bank.write', '')).toBe('done');
  expect(await paysWith('bank.write bank.read', 'bank.read')).toBe('SCOPE_INSUFFICIENT');
  expect(await paysWith('openid bank.read', 'openid bank.write')).toBe('SCOPE_INSUFFICIENT');
  expect(ran).toEqual(['balance', 'pay 1']);

  const key = await newKey();
  const dpop = await proofOf(key, `${origin}/oauth/token`, undefined, { htm: 'POST' });
  expect(await trade(sign({ cnf: { jkt: key.jkt } }), {}, { dpop })).toMatchObject({ token_type: 'DPoP' });
  const once = await sign({ resource: undefined, aud: `${origin}/` });
  const twice = await Promise.all([trade(once, { resource }), trade(once, { resource })]);
  expect(twice.map(({ error }) => error).sort()).toEqual(['invalid_grant', undefined]);
  for (const [assertion, fields, error = 'invalid_grant'] of [
    ...[resource, 'procura', [origin, 'https://other.example']].map((aud) => [sign({ aud })]),
    ...['JWT', 'at+jwt', undefined].map((typ) => [sign({}, { typ })]),
    ...['jti', 'iat', 'sub', 'client_id'].map((claim) => [sign({ [claim]: undefined })]),
    ...[now() - 120, now() + 86_400].map((exp) => [sign({ exp })]),
    ...['https://other.example/mcp/bank', `${origin}/t/globex/mcp/bank`].map((resource) => [sign({ resource })]),
    ...[bystander, stranger].map((by) => [sign({}, TYPED, by)]),
    ['nonsense'],
    [sign({ groups: ['sales'] })],
    [sign({ cnf: { jkt: key.jkt } })],
    [sign(), { client_id: 'other' }],
    [sign(), { client_secret: 'wrong' }, 'invalid_client'],
    [sign({ client_id: 'nobody' }), { client_id: 'nobody' }, 'invalid_client'],
    [sign({ resource: `${origin}/mcp/mail` }), { resource }, 'invalid_target'],
    [sign({ scope: 'bank.read' }), { scope: 'bank.write' }, 'invalid_scope'],
  ])
    expect((await trade(assertion, fields)).error, await assertion).toBe(error);
  expect((await statement({ access_token: await sign({ aud: 'procura' }) })).status).toBe(401);

  const procura = await site.open();
  await procura.grants.revoke(grant.authority_id);
  expect(await trade(sign())).toMatchObject({ error_description: expect.stringContaining('GRANT_REVOKED') });
  expect(await procura.grants.list()).toHaveLength(1);
});

test('where people cannot log in here, a client is sent to the issuer that can give them a grant', async () => {
  const { entry } = await outsideIssuer();
  const { origin } = await company({ config: { console: {}, issuers: [{ ...entry, templates: '*' }] } });
  const { body } = await answerOf(fetch(`${origin}/.well-known/oauth-protected-resource/mcp/bank`));
  expect(body.authorization_servers).toEqual([entry.url, origin]);
});

test('so it is to any issuer of the deployment, until an agent has a key to log in here', async () => {
  const { entry } = await outsideIssuer();
  const { origin, site } = await company({ config: { console: {}, issuers: [entry] } });
  const servers = async () =>
    (await answerOf(fetch(`${origin}/.well-known/oauth-protected-resource/mcp/bank`))).body.authorization_servers;
  expect(await servers()).toEqual([entry.url, origin]);
  await (await tenantOf(site, origin, 'acme')).agent('agent:payables');
  expect(await servers()).toEqual([origin, entry.url]);
});
