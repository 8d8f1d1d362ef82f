/** A channel that writes to each person who can answer: who is told what, and when again. */
import { asApprover, type KnownPerson, personIn } from '../../deployment/config/people.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { stateAt } from '../../ledger/approvals.ts';
import { type Approver, awaits } from '../../ledger/approvers.ts';
import { markOf, type Schedule, type SendResult } from '../../ledger/outbox.ts';
import type { Approval } from '../../ledger/rows/approvals.ts';
import type { Reservation } from '../../ledger/rows/calls.ts';
import type { Notice, Thread } from '../../ledger/rows/messages.ts';
import { digest } from '../../util/json.ts';
import { warn } from '../../util/text.ts';
import { DAY_MS } from '../../util/time.ts';
import type { Channel, Failure } from './channel.ts';
import { approvalLetter, holdLetter, type Letter, stageOf, summaryLetter } from './letter.ts';
import { needsOperator, sinceOf, waitingIn } from './news.ts';

/** For this long after an approval would have expired, those who were told of it still hear how it ended. */
const FOLLOW_MS = 7 * DAY_MS;

export interface Envelope {
  /** The same for each attempt, by any process. */
  readonly id: string;
  readonly address: string;
  /** What `deliver` returned for the first letter about the same approval. */
  readonly earlier?: string | undefined;
}

/** What Slack and mail each supply. */
export interface Courier extends Schedule {
  readonly atOnce: number;
  /** It changes a message in place, so it can show a quorum filling without disturbing anyone. */
  readonly canEdit: boolean;
  addressOf(person: KnownPerson): string | undefined;
  /** Returns what finds the message again. */
  deliver(letter: Letter, envelope: Envelope, signal: AbortSignal): Promise<string | Failure>;
}

type Recipient = Approver & { readonly address: string };
type Post = (letter: Letter, version: unknown, earlier?: string) => Promise<string | Failure>;
type Result = Promise<SendResult | Failure | undefined>;

const waitsFor = (person: Approver, row: Approval | Reservation): boolean =>
  'asks' in row ? awaits(person, row) : person.roles.includes('operator');

export function channelToPeople(tenant: Tenant, courier: Courier): Channel {
  const { config, store } = tenant;
  const { name, atOnce, remindMs } = courier;
  const recipients = [...config.people.values()].flatMap((person): Recipient[] => {
    const address = courier.addressOf(person);
    return address === undefined ? [] : [{ ...asApprover(config, person), address }];
  });

  let hasWarned = false;

  /** Someone whom only the other channel reaches is no cause for it. */
  function warnIfUnheard(row: Approval | Reservation): void {
    if (hasWarned || [...config.people.values()].some((person) => waitsFor(asApprover(config, person), row))) return;
    hasWarned = true;
    const fix = 'asks' in row ? 'Name them in its rule, or give one the role approver.' : 'Give one the role operator.';
    warn(`none of the people of ${config.tenant} can see to ${row.id}, so nobody is told of it. ${fix}`);
  }

  async function openRow(kind: 'approval' | 'hold', id: string): Promise<Approval | Reservation | undefined> {
    const row = await (kind === 'approval' ? tenant.approval(id) : tenant.row('reservations', id));
    const isOpen = row && ('asks' in row ? stateAt(row, store.nowMs()) === 'pending' : needsOperator(row));
    return isOpen ? row : undefined;
  }

  /** Tells a person of a request that waits for them, or of what has become of one that they were told of. */
  async function sendApproval(id: string, person: Recipient, post: Post): Result {
    const approval = await tenant.approval(id);
    const thread = (await tenant.row('marks', markOf(name, id))) as Thread | undefined;
    const told = thread?.told.find(({ to }) => to === person.id);
    const stage = stageOf(approval, store.nowMs());
    const state = stage === 'pending' && courier.canEdit ? `pending ${approval?.answers.length}` : stage;
    const isNews = told ? told.state !== state : stage === 'pending' && awaits(person, approval as Approval);
    if (!isNews) return undefined;
    const message = await post(await approvalLetter(tenant, id, approval, stage, person), state, told?.message);
    if (typeof message !== 'string') return message;
    const untilMs = (approval?.expiresAtMs ?? store.nowMs()) + FOLLOW_MS;
    return { thread: { told: { to: person.id, state, message: told?.message ?? message }, untilMs } };
  }

  async function sendHold(id: string, person: Recipient, post: Post): Result {
    const hold = await openRow('hold', id);
    if (!hold || !waitsFor(person, hold)) return undefined;
    const message = await post(holdLetter(config, hold as Reservation), 'held');
    return typeof message === 'string' ? {} : message;
  }

  /** One letter about all that waits for a person. A reminder comes once the oldest has waited long enough, and again. */
  async function sendSummary({ kind, sinceMs }: Notice, person: Recipient, post: Post): Result {
    const theirs = (await waitingIn(tenant)).filter((row) => waitsFor(person, row));
    const everyMs = kind === 'reminder' ? remindMs : 0;
    if (!theirs[0] || everyMs === undefined) return undefined;
    const earlyMs = everyMs && sinceOf(theirs[0]) + everyMs - store.nowMs();
    if (earlyMs > 0) return { again: { inMs: earlyMs, failures: 0 } };
    const message = await post(summaryLetter(config, theirs, kind === 'reminder'), sinceMs);
    if (typeof message !== 'string') return message;
    return everyMs ? { again: { inMs: everyMs, failures: 0 } } : {};
  }

  return {
    ...{ name, atOnce, remindMs },
    async address(news) {
      if (news.kind === 'answer') return news;
      const row = await openRow(news.kind, news.id);
      if (!row) return undefined;
      const to = recipients.filter((person) => waitsFor(person, row)).map(({ id }) => id);
      if (to.length === 0) warnIfUnheard(row);
      return to.length > 0 ? { ...news, to } : undefined;
    },
    async send(notice, signal) {
      const { kind, id, to = '' } = notice;
      const person = recipients.find((each) => each.id === personIn(config.people, to)?.id);
      if (!person) return undefined;
      const post: Post = async (letter, version, earlier) => {
        const key = digest([config.tenant, kind, id, to, version]).slice(-32);
        const result = await courier.deliver(letter, { id: key, address: person.address, earlier }, signal);
        return typeof result === 'string' || !result.isFinal ? result : { ...result, why: `${result.why} for ${to}` };
      };
      if (kind === 'approval') return sendApproval(id, person, post);
      return kind === 'hold' ? sendHold(id, person, post) : sendSummary(notice, person, post);
    },
  };
}
