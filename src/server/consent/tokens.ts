/** Codes and refresh tokens. Each is one step of a consent, under the deployment's secret, so the store holds none. */
import { hash } from 'node:crypto';
import { unmetAssurance } from '../../core/grants/assurance.ts';
import { statusOfChain } from '../../core/grants/chain.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { stop } from '../../engine/admin/grants.ts';
import { templatesFor } from '../../engine/admin/templates.ts';
import { advance, endConsent, type Step } from '../../ledger/identity/consents.ts';
import { revoke } from '../../ledger/lifecycle.ts';
import type { Consent } from '../../ledger/rows/identity.ts';
import { parseResource } from '../identity/access.ts';
import { checkProof } from '../identity/dpop.ts';
import { invalidGrant, invalidRequest, OAuthError } from '../identity/error.ts';
import type { Issued } from '../identity/login.ts';
import { mayConsentIn } from '../identity/people.ts';
import { recordRefusal } from '../identity/refusals.ts';
import type { Site } from '../site.ts';
import { type AppRequest, requireApp } from './credentials.ts';

const ENCRYPTED_AS = 'consent v1';

export const tokenOf = ({ keys, config }: Tenant, { id, grant, step }: Step): string =>
  keys.encrypt(JSON.stringify({ tenant: config.tenant, id, grant, step }), ENCRYPTED_AS);

function stepIn({ deployment }: Site, token: string): (Step & { tenant: string }) | undefined {
  try {
    return JSON.parse(deployment.keys.decrypt(token, ENCRYPTED_AS));
  } catch {
    return undefined;
  }
}

async function consentOf(site: Site, step: ReturnType<typeof stepIn>) {
  const engine = step && (await site.tenants.engineOf(step.tenant));
  const consent = (await engine?.tenant.row('marks', step?.id)) as Consent | undefined;
  return engine && consent && consent.grant === step.grant ? { engine, consent, step } : undefined;
}

/** `authorization_code` and `refresh_token`. */
export async function redeem(request: AppRequest, kind: 'code' | 'refresh_token'): Promise<Issued> {
  const { site, parameters, target } = request;
  const token = parameters.get(kind);
  if (token === undefined) throw invalidRequest(`${kind} is required`);
  const found = await consentOf(site, stepIn(site, token));
  const gone = invalidGrant(`the ${kind} is not known, or has ended`);
  if (!found || (found.step.step === 0) !== (kind === 'code')) throw gone;
  const { engine, consent, step } = found;
  const { tenant } = engine;
  const app = await requireApp(request, tenant, consent.client);
  if (kind === 'code') requireSameRequest(consent, parameters);
  const resource = parameters.get('resource');
  if (resource !== undefined && parseResource(resource, target.origin)?.resource !== consent.resource)
    throw new OAuthError('invalid_target', `the consent is for ${consent.resource}`);
  const boundTo = target.proof === undefined ? undefined : await checkProof(tenant, target);
  if (consent.boundTo !== undefined && consent.boundTo !== boundTo)
    throw invalidGrant('it is bound to a key, which a DPoP proof must show');

  const authority = await engine.authorities.read(consent.grant);
  const { chain } = authority;
  const nowMs = tenant.store.nowMs();
  // A grant that is only suspended keeps its tokens, so that resuming it asks nothing of the person.
  if (!['active', 'suspended'].includes(statusOfChain(chain.links, nowMs))) {
    await recordRefusal(engine, { actor: app.actor }, authority);
    throw invalidGrant('the grant has ended');
  }
  const isStillTheirs =
    mayConsentIn(engine.config, consent.person) &&
    templatesFor(engine.config, consent.person, app.actor).some(({ name }) => name === consent.template);
  if (!isStillTheirs) throw await ended(tenant, consent, 'its template is no longer for this person and client');
  if (kind === 'refresh_token' && unmetAssurance(chain, consent.authentication, nowMs).length > 0)
    throw await ended(tenant, consent, 'the grant needs another login');

  const next = await tenant.commit(advance(step, { dueAtMs: chain.leaf.endsAtMs, boundTo }));
  if (next === 'ended') throw gone;
  if (next === 'reused') throw await ended(tenant, consent, `a ${kind} was used twice`);
  // The login's claims stay in the store, where the client cannot read them and an erasure can reach them.
  const authentication = { ...consent.authentication, claims: undefined };
  return {
    engine,
    clientId: app.actor,
    granted: { audience: consent.resource, chain, authentication, boundTo, logins: {}, consent: consent.id },
    more: { refresh_token: tokenOf(tenant, next), scope: consent.scope },
  };
}

function requireSameRequest({ challenge, redirectUri }: Consent, parameters: AppRequest['parameters']): void {
  const verifier = parameters.get('code_verifier') ?? '';
  if (!/^[\w.~-]{43,128}$/.test(verifier) || hash('sha256', verifier, 'base64url') !== challenge)
    throw invalidGrant('the code_verifier does not match');
  // OAuth 2.1 lets a client leave it out.
  if ((parameters.get('redirect_uri') ?? redirectUri) !== redirectUri)
    throw invalidGrant('the redirect_uri is not that of the request');
}

/** Nothing else can use its grant, so that is revoked too, and the person's page shows it. */
async function ended(tenant: Tenant, consent: Consent, reason: string): Promise<OAuthError> {
  const grant = await tenant.grant(consent.grant);
  const change = { by: grant.statement.actor.id, as: 'actor', reason } as const;
  await stop(tenant, [grant], (each) => endConsent(consent, revoke(each, change)));
  return invalidGrant(`${reason}, so the person must connect again`);
}

/** RFC 7009, for an app that logs out. False for a token that is authentic, and no consent's. */
export async function giveUp(request: AppRequest): Promise<boolean> {
  const { site, parameters, target } = request;
  const token = parameters.get('token') ?? '';
  const access = await site.authenticator.claimed(token, target.origin).catch(() => undefined);
  const { tenant = '', consent: id, grant = '' } = access ?? {};
  const found = await consentOf(site, id === undefined ? stepIn(site, token) : { tenant, id, grant, step: 0 });
  if (!found) return access === undefined || id !== undefined;
  await requireApp(request, found.engine.tenant, found.consent.client);
  await ended(found.engine.tenant, found.consent, 'the client gave it up');
  return true;
}
