import { createPublicKey, type KeyObject, randomBytes } from 'node:crypto';
import { calculateJwkThumbprint, type JWK } from 'jose';
import { looseId } from '../../core/grants/party.ts';
import { nameOf, PLATFORM } from '../../deployment/config/platform.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { addAgent, addOperator, removeCredential } from '../../ledger/identity/credentials.ts';
import { type Agent, type Operator, ROLES, type Role } from '../../ledger/rows/identity.ts';
import { refusal } from '../../util/errors.ts';
import { digestOfText, type JsonObject } from '../../util/json.ts';
import { fold, suggest } from '../../util/text.ts';
import { formatInstant } from '../../util/time.ts';
import { type ChangeOptions, changeOf, checkedName } from './operator.ts';

const QUALIFIED = /^(\w[\w.-]{0,63})\/(.+)$/s;

/** Two tenants may have agents with one id, so outside the configuration's own tenant a client is `TENANT/ID`. */
export const clientIdOf = (tenant: string, id: string, ownTenant: string): string =>
  tenant === ownTenant && !QUALIFIED.test(id) ? id : `${nameOf(tenant)}/${id}`;

export function splitClientId(clientId: string, ownTenant: string): [tenant: string, id: string] {
  const [, tenant = ownTenant, id = clientId] = QUALIFIED.exec(clientId) ?? [];
  return [tenant, id];
}

/** An operator's credential is a random secret behind its tenant's id. The store keeps only its digest. */
const newOperatorKey = (tenant: string): string =>
  `procura-operator~${tenant}~${randomBytes(32).toString('base64url')}`;

export function readOperatorKey(key: string): { tenant: string; secretDigest: string } | undefined {
  const tenant = /^procura-operator~([\w.-]+(?:~\d+)?)~[\w-]{43}$/.exec(key)?.[1];
  return tenant === undefined ? undefined : { tenant, secretDigest: digestOfText(key) };
}

/** An agent's account at the provider makes it the person `human:` and its id. */
export async function isAgent(tenant: Tenant, ...names: string[]): Promise<boolean> {
  const reads = names.map((name) => ({ table: 'agents', by: 'lookup', key: looseId(name) }) as const);
  return (await tenant.rows(...reads)).length > 0;
}

/** The agents that can log in, and the operators who have a credential. */
export class Credentials {
  readonly #tenant: Tenant;

  constructor(tenant: Tenant) {
    this.#tenant = tenant;
  }

  /** Registers an agent, or gives it a new version and key. A new key ends the tokens that the old one got. */
  async addAgent(
    id: string,
    version: string,
    publicKey: string | JsonObject,
    options?: ChangeOptions & { namesContexts?: boolean | undefined },
  ) {
    const jwk = readPublicKey(publicKey).export({ format: 'jwk' });
    const agent: Agent = {
      id: checkedName("the agent's id", id),
      version: checkedName('the version', version),
      jwk: jwk as JsonObject,
      keyId: await calculateJwkThumbprint(jwk as JWK),
      namesContexts: options?.namesContexts || undefined,
    };
    if (this.#tenant.config.tenant === PLATFORM)
      throw refusal(
        'ACTION_NOT_ALLOWED',
        "an agent belongs to a tenant, so use the credential of that tenant's operator",
      );
    if (fold(id).startsWith('human:'))
      throw refusal('AUTHORITY_LAUNDERING', `${id} names a person. An agent logs in under an id of its own.`);
    await this.#tenant.commit(addAgent(agent, changeOf(options)));
    return this.#agentView(agent);
  }

  async agents() {
    return (await this.#tenant.rows({ table: 'agents', by: 'all' })).map((agent) => this.#agentView(agent));
  }

  #agentView({ id, version, keyId, namesContexts }: Agent) {
    const { tenant, ownTenant } = this.#tenant.config;
    return { id, version, keyId, clientId: clientIdOf(tenant, id, ownTenant), namesContexts };
  }

  /** Makes an operator's credential, in place of any that it had. It is shown this once. */
  async addOperator(
    id: string,
    roles: readonly string[],
    forMs: number,
    options?: ChangeOptions & { service?: string | undefined },
  ) {
    const unknown = roles.find((role) => !ROLES.includes(role as Role));
    if (unknown !== undefined)
      throw refusal('ARGUMENTS_INVALID', `"${unknown}" is not a role. ${suggest(unknown, ROLES)}`);
    const service = options?.service;
    if (
      roles.includes('verifier')
        ? !this.#tenant.config.services.has(service ?? '') || new Set(roles).size > 1
        : service !== undefined
    ) {
      throw refusal(
        'ARGUMENTS_INVALID',
        'a verifier has no other role, and it alone names a service, which must be configured',
      );
    }
    const key = newOperatorKey(this.#tenant.config.tenant);
    const operator: Operator = {
      id: checkedName("the operator's id", id),
      roles: [...new Set(roles as Role[])],
      service,
      secretDigest: digestOfText(key),
      expiresAtMs: this.#tenant.store.nowMs() + forMs,
    };
    await this.#tenant.commit(addOperator(operator, changeOf(options)));
    return { ...operatorView(operator), key };
  }

  /** Has every tenant's tokens signed with a new key, and returns its id. With `revoke`, earlier tokens are refused. */
  async rotateTokenKey(revoke: boolean): Promise<string> {
    const { kid } = await this.#tenant.signers.token.rotate(revoke);
    await this.#tenant.record({ type: 'key.rotated', use: 'token', kid, revoke, ...changeOf() });
    return kid;
  }

  async operators() {
    return (await this.#tenant.rows({ table: 'operators', by: 'all' })).map(operatorView);
  }

  remove(kind: 'agent' | 'operator', id: string, options?: ChangeOptions): Promise<void> {
    return this.#tenant.commit(removeCredential(kind, checkedName(`the ${kind}'s id`, id), changeOf(options)));
  }
}

const operatorView = ({ id, roles, service, expiresAtMs }: Operator) => ({
  id,
  roles,
  service,
  expiresAt: formatInstant(expiresAtMs),
});

/** Reads a public key from PEM or from a JWK. */
function readPublicKey(given: string | JsonObject): KeyObject {
  const text = typeof given === 'string' ? given.trim() : JSON.stringify(given);
  if (/PRIVATE KEY|"d"\s*:/.test(text)) {
    throw refusal(
      'ARGUMENTS_INVALID',
      'that is a private key, which only the agent should hold.\nGive its public half: openssl pkey -in KEY -pubout',
    );
  }
  let key: KeyObject;
  try {
    key = createPublicKey(text.startsWith('{') ? { key: JSON.parse(text), format: 'jwk' } : text);
  } catch {
    throw refusal('ARGUMENTS_INVALID', 'the key is not a public key in PEM or JWK form');
  }
  const { modulusLength = 0, namedCurve = '' } = key.asymmetricKeyDetails ?? {};
  const type = key.asymmetricKeyType;
  if (
    type === 'ed25519' ||
    (type === 'rsa' && modulusLength >= 2048) ||
    ['prime256v1', 'secp384r1', 'secp521r1'].includes(namedCurve)
  )
    return key;
  throw refusal('ARGUMENTS_INVALID', 'the key must be Ed25519, P-256, P-384, P-521, or RSA of at least 2048 bits');
}
