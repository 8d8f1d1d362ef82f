import { isIP } from 'node:net';
import * as z from 'zod';
import { addPasskey, confirmed, passkeyRefusal, passkeysOf, removePasskeys } from '../../ledger/identity/passkeys.ts';
import type { Passkey as PasskeyRow } from '../../ledger/rows/identity.ts';
import { strict } from '../../util/fields.ts';
import { isName } from '../../util/text.ts';
import { formatInstant, MINUTE_MS } from '../../util/time.ts';
import { assertion, Ceremonies, registration } from '../identity/ceremonies.ts';
import type { PersonCaller } from '../identity/people.ts';
import { HttpError } from '../problem.ts';
import { type Asked, person, route } from '../v1/route.ts';

const FRESH_LOGIN_MS = 15 * MINUTE_MS;
const COMMON = { gate: person, maxBodyBytes: 65_536 };

type Asking = Pick<Asked<PersonCaller>, 'who' | 'site' | 'reply'>;

export type Passkey = ReturnType<typeof shown>;
export type AssertionOptions = Awaited<ReturnType<Ceremonies['requestOptions']>>;

export interface Enrolment {
  /** Gives `credential`. */
  create: Awaited<ReturnType<Ceremonies['creationOptions']>>;
  /** Gives `confirmation`, which a person who has a passkey already must add. */
  confirm?: AssertionOptions | undefined;
}

export const enrolledBy = async ({ engine, operator }: PersonCaller): Promise<PasskeyRow[]> =>
  (await engine.tenant.rows(passkeysOf(operator.id))).sort((a, b) => a.addedAtSeq - b.addedAtSeq);

export const shown = ({ id, name, createdAtMs, lastUsedAtMs }: PasskeyRow) => ({
  id,
  name,
  createdAt: formatInstant(createdAtMs),
  lastUsedAt: lastUsedAtMs === undefined ? undefined : formatInstant(lastUsedAtMs),
});

export function ceremoniesOf({ who, site, reply }: Asking): Ceremonies {
  const ceremonies = new Ceremonies(who, site.address.originOf(reply.request));
  if (!isIP(ceremonies.rpId.replace(/[[\]]/g, ''))) return ceremonies;
  throw new HttpError(
    409,
    'Passkeys do not work under an IP address. Open the console under a name, such as localhost.',
  );
}

/** Asks for any passkey that the person has under this host name. */
export async function askFor(asked: Asking, subject: string): Promise<AssertionOptions> {
  const ceremonies = ceremoniesOf(asked);
  const enrolled = await enrolledBy(asked.who);
  const usable = enrolled.filter(({ rpId }) => rpId === ceremonies.rpId);
  if (usable.length > 0) return ceremonies.requestOptions(subject, usable);
  throw new HttpError(
    409,
    enrolled[0]
      ? `Your passkeys are for ${enrolled[0].rpId}. Open the console there, or ask an operator to reset them.`
      : 'You have no passkey yet. Add one first.',
  );
}

/** Nothing but the login vouches for a first passkey, so a session that was left open or stolen later cannot add one. */
function requireFreshLogin({ session, engine }: PersonCaller): void {
  if (engine.tenant.store.nowMs() < (session.startedAtMs ?? 0) + FRESH_LOGIN_MS) return;
  throw passkeyRefusal('a first one must be added within 15 minutes of logging in. Log out, and log in again.');
}

export const PASSKEYS = [
  /** Begin to add a passkey. */
  route('POST /console/api/passkeys/challenge', {
    ...COMMON,
    async handle(asked): Promise<Enrolment> {
      const ceremonies = ceremoniesOf(asked);
      const enrolled = await enrolledBy(asked.who);
      if (enrolled.length === 0) requireFreshLogin(asked.who);
      const create = await ceremonies.creationOptions(enrolled);
      return { create, confirm: enrolled[0] && (await askFor(asked, ceremonies.subject('add', create.challenge))) };
    },
  }),
  /** Add a passkey. */
  route('POST /console/api/passkeys', {
    ...COMMON,
    body: strict({
      name: z.string().trim().max(64).refine(isName, 'must not be empty, or have a control character'),
      credential: registration,
      confirmation: assertion.optional(),
    }),
    async handle({ body, ...asked }): Promise<Passkey> {
      const ceremonies = ceremoniesOf(asked);
      const { credential, asked: created, challenge } = await ceremonies.created(body.credential);
      const use =
        body.confirmation && (await ceremonies.asserted(body.confirmation, ceremonies.subject('add', created)));
      if (!use) requireFreshLogin(asked.who);
      const adding = addPasskey({ ...credential, name: body.name }, challenge, use);
      return shown(await asked.who.engine.tenant.commit(adding));
    },
  }),
  /** Begin to remove a passkey. */
  route('POST /console/api/passkeys/{id}/challenge', {
    ...COMMON,
    handle: async (asked) => askFor(asked, ceremoniesOf(asked).subject('remove', asked.id)),
  }),
  /** Remove a passkey. Without the confirmation, a stolen session could make room for its own. */
  route('POST /console/api/passkeys/{id}/remove', {
    ...COMMON,
    body: strict({ confirmation: assertion }),
    async handle({ body, id, ...asked }) {
      const ceremonies = ceremoniesOf(asked);
      const { engine, operator } = asked.who;
      const use = await ceremonies.asserted(body.confirmation, ceremonies.subject('remove', id));
      await engine.tenant.commit(confirmed(use, removePasskeys(operator.id, { by: operator.id }, id)));
      return {};
    },
  }),
];
