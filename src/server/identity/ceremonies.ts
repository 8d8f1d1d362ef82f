/** WebAuthn's two ceremonies, for one person in one session. Challenges are sealed and not stored, so any replica can take an answer. */
import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { challengeOf, checkAssertion, ticketIn } from '../../core/records/passkey.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { type Challenge, type PasskeyUse, passkeyRefusal } from '../../ledger/identity/passkeys.ts';
import type { Passkey } from '../../ledger/rows/identity.ts';
import { messageOf } from '../../util/errors.ts';
import { digest } from '../../util/json.ts';
import { MINUTE_MS } from '../../util/time.ts';
import type { PersonCaller } from './people.ts';

const CHALLENGE_TTL_MS = 5 * MINUTE_MS;
const MAX_CREDENTIAL_ID_BYTES = 1023;
/** EdDSA, ES256 and RS256, as COSE numbers them. */
const ALGORITHMS = [-8, -7, -257];

const bytes = z.base64url().max(16_384);
const credentialWith = <Shape extends z.ZodRawShape>(response: Shape) =>
  z.object({ id: bytes, type: z.literal('public-key'), response: z.object({ clientDataJSON: bytes, ...response }) });

/** What a browser gives, less the members that nothing here reads. */
export const assertion = credentialWith({ authenticatorData: bytes, signature: bytes, userHandle: bytes.nullish() });
export const registration = credentialWith({
  attestationObject: bytes,
  transports: z.array(z.string().max(32)).max(16).default([]),
});

const descriptors = (passkeys: readonly Passkey[]) =>
  passkeys.map(({ credentialId, transports }) => ({ id: credentialId, transports: [...transports] as 'usb'[] }));

function refused(error: unknown): never {
  throw passkeyRefusal(messageOf(error).slice(0, 300));
}

export class Ceremonies {
  readonly rpId: string;
  readonly origin: string;
  readonly #tenant: Tenant;
  readonly #person: string;
  readonly #session: string;

  constructor({ engine, operator, session }: PersonCaller, origin: string) {
    this.origin = origin;
    this.rpId = new URL(origin).hostname;
    this.#tenant = engine.tenant;
    this.#person = operator.id;
    this.#session = session.id;
  }

  /** The subject of a challenge that is for something other than an approval. */
  subject(...what: string[]): string {
    return digest(['procura passkey v1', this.#tenant.config.tenant, this.#person, ...what]);
  }

  async creationOptions(enrolled: readonly Passkey[]) {
    const { generateRegistrationOptions } = await import('@simplewebauthn/server');
    return generateRegistrationOptions({
      rpName: 'Procura',
      rpID: this.rpId,
      userID: new Uint8Array(this.#userHandle()),
      userName: this.#person,
      userDisplayName: `${this.#person} (${this.#tenant.config.tenant})`,
      challenge: this.#challenge(this.subject('create')),
      timeout: CHALLENGE_TTL_MS,
      excludeCredentials: descriptors(enrolled),
      authenticatorSelection: { residentKey: 'preferred', userVerification: 'required' },
      supportedAlgorithmIDs: ALGORITHMS,
    });
  }

  async requestOptions(subject: string, enrolled: readonly Passkey[]) {
    const { generateAuthenticationOptions } = await import('@simplewebauthn/server');
    return generateAuthenticationOptions({
      rpID: this.rpId,
      challenge: this.#challenge(subject),
      timeout: CHALLENGE_TTL_MS,
      allowCredentials: descriptors(enrolled),
      userVerification: 'required',
    });
  }

  /** A new credential, and the challenge that it answered, as the browser had it and as the ledger knows it. */
  created(given: z.output<typeof registration>) {
    return this.#created(given).catch(refused);
  }

  async #created({ id, type, response }: z.output<typeof registration>) {
    const { verifyRegistrationResponse } = await import('@simplewebauthn/server');
    const subject = this.subject('create');
    const { challenge: asked, ticket } = ticketIn(response.clientDataJSON, subject);
    const challenge = this.#open(ticket, subject);
    const attestationObject = await withoutAttestation(response.attestationObject);
    const { registrationInfo } = await verifyRegistrationResponse({
      response: {
        ...{ id, rawId: id, type, clientExtensionResults: {} },
        response: { clientDataJSON: response.clientDataJSON, attestationObject },
      },
      expectedChallenge: asked,
      expectedOrigin: this.origin,
      expectedRPID: this.rpId,
      requireUserVerification: true,
      supportedAlgorithmIDs: ALGORITHMS,
    });
    if (registrationInfo?.credential.id !== id || !id || Buffer.byteLength(id, 'base64url') > MAX_CREDENTIAL_ID_BYTES)
      throw new Error("its id is too long, or is not its authenticator's");
    const credential = {
      id: digest(id),
      person: this.#person,
      credentialId: id,
      publicKey: Buffer.from(registrationInfo.credential.publicKey).toString('base64url'),
      rpId: this.rpId,
      transports: response.transports,
      counter: registrationInfo.credential.counter,
      isBackupEligible: registrationInfo.credentialDeviceType === 'multiDevice',
    };
    return { credential, asked, challenge };
  }

  /** Checks an assertion for `subject`. It counts only once the ledger has used it up. */
  async asserted({ id, response }: z.output<typeof assertion>, subject: string): Promise<PasskeyUse> {
    const passkey = await this.#tenant.row('passkeys', digest(id));
    const { userHandle, ...signed } = response;
    const isTheirs = !userHandle || userHandle === this.#userHandle().toString('base64url');
    if (passkey?.person !== this.#person || passkey.rpId !== this.rpId || !isTheirs)
      throw passkeyRefusal('it is not one of yours');
    try {
      const { ticket, counter, isBackupEligible } = await checkAssertion(signed, passkey, this.origin, subject);
      if (isBackupEligible !== passkey.isBackupEligible) throw new Error('it is of another kind than was enrolled');
      return { passkey, counter, challenge: this.#open(ticket, subject) };
    } catch (error) {
      return refused(error);
    }
  }

  /** An authenticator keeps one passkey for each handle, so each tenant gives another. It says nothing of the person. */
  #userHandle(): Buffer {
    const { keys, config } = this.#tenant;
    return Buffer.from(keys.conceal('', JSON.stringify(['passkey', config.tenant, this.#person])).slice(-64), 'hex');
  }

  #challenge(subject: string): string {
    const { keys, store } = this.#tenant;
    const terms = `${Math.ceil(store.nowMs()) + CHALLENGE_TTL_MS} ${randomUUID()}`;
    return challengeOf(subject, keys.encrypt(terms, `challenge ${this.#session} ${subject}`));
  }

  #open(ticket: string, subject: string): Challenge {
    try {
      const terms = this.#tenant.keys.decrypt(ticket, `challenge ${this.#session} ${subject}`);
      return { id: digest(['challenge', terms]), expiresAtMs: Number.parseInt(terms, 10) };
    } catch {
      throw new Error('its challenge was not given to this login');
    }
  }
}

/** None was asked for, and none is relied on. To verify one, the library would fetch the addresses in its certificates. */
async function withoutAttestation(attestationObject: string): Promise<string> {
  const { decodeAttestationObject, isoBase64URL, isoCBOR } = await import('@simplewebauthn/server/helpers');
  const authData = decodeAttestationObject(isoBase64URL.toBuffer(attestationObject)).get('authData');
  const bare = new Map(Object.entries({ fmt: 'none', attStmt: new Map<string, never>(), authData }));
  return isoBase64URL.fromBuffer(isoCBOR.encode(bare));
}
