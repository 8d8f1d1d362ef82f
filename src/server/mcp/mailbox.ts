import type { Tenant } from '../../deployment/tenant.ts';
import type { Instance } from '../../gateways/mcp/http/instance.ts';
import { type Incoming, isCancellation } from '../../gateways/mcp/incoming.ts';
import { byId } from '../../ledger/books.ts';
import { leaveLetters, MAX_MAILBOX_LENGTH } from '../../ledger/mailbox.ts';
import type { Mailbox } from '../../ledger/rows/messages.ts';
import { digestOfText, parseJson, stringify } from '../../util/json.ts';
import { takeInput } from './rounds.ts';
import type { SessionId } from './sessions.ts';

const LOOK_EVERY_MS = 200;

const mailboxOf = ({ owner }: SessionId): string => `mailbox ${digestOfText(owner)}`;

/**
 * A balancer may bring a client's answer or cancellation to another replica than the one that waits for it.
 * That one leaves it in the store, where instances look for as long as they expect something.
 */
export class Mailboxes {
  /** For each instance, its session, or without one its owner. */
  readonly #addresses = new Map<Instance, SessionId | string>();
  readonly #timer = setInterval(() => this.#look(), LOOK_EVERY_MS).unref();
  readonly #looking = new Set<Instance>();

  deliverTo(instance: Instance, address: SessionId | string): void {
    this.#addresses.set(instance, address);
  }

  async post(tenant: Tenant, session: SessionId, messages: readonly Incoming[]): Promise<void> {
    const texts = messages
      .filter((each) => each.kind === 'reply' || isCancellation(each))
      .map((each) => tenant.keys.encrypt(stringify(each), associatedData(session)))
      .filter(({ length }) => length <= MAX_MAILBOX_LENGTH);
    if (texts.length > 0) await tenant.commit(leaveLetters(mailboxOf(session), session.nonce, texts));
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #look(): void {
    for (const [instance, address] of this.#addresses) {
      if (instance.isClosed) this.#addresses.delete(instance);
      const { gateway } = instance;
      const isShared = typeof address === 'string';
      if (this.#looking.has(instance) || !(isShared ? gateway.awaited.length > 0 : gateway.isExpecting)) continue;
      this.#looking.add(instance);
      // While the store is away, the letters wait in it.
      void (isShared ? takeInput(instance, address) : deliver(instance, address))
        .catch(() => {})
        .finally(() => this.#looking.delete(instance));
    }
  }
}

const associatedData = ({ nonce }: SessionId): string => `letter ${nonce}`;

async function deliver(instance: Instance, session: SessionId): Promise<void> {
  const { tenant } = instance.engine;
  const [mailbox] = (await tenant.rows(byId('marks', mailboxOf(session)))) as Mailbox[];
  for (const { to, atMs, encrypted } of mailbox?.letters ?? []) {
    if (to !== session.nonce) continue;
    const message = parseJson(tenant.keys.decrypt(encrypted, associatedData(session)), Infinity) as Incoming;
    if (instance.gateway.expects(message, atMs)) instance.receive(message);
  }
}
