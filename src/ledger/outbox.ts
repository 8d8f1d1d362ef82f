/** What each of a tenant's channels has yet to deliver. Any process may work on it: a lease keeps two from sending one notice. */
import { isSameParty } from '../core/grants/party.ts';
import { DAY_MS, MINUTE_MS } from '../util/time.ts';
import { type Books, byId, type Operation } from './books.ts';
import type { Notice, Outbox, Pace, Thread, Told } from './rows/messages.ts';

/** Each is the id of its outbox. */
export const CHANNELS = ['webhook', 'slack', 'mail'] as const;

export type ChannelName = (typeof CHANNELS)[number];

/** Beyond this, the cursor stays where it is, and the rest waits in the log. */
export const MAX_NOTICES = 1000;

/** A person is told of this many requests and holds one by one in a period. For the rest they get a summary. */
export const MAX_IN_PERIOD = 10;
const PERIOD_MS = 15 * MINUTE_MS;

/** A hold is recorded again when its cause changes. For this long, that is no news. */
const REMEMBER_HOLDS_MS = 30 * DAY_MS;

/** A pending approval, a new hold, or a change to an approval. Without `to`, the channel has one receiver. */
export interface News {
  readonly kind: 'approval' | 'hold' | 'answer';
  readonly id: string;
  readonly seq: number;
  readonly to?: readonly string[] | undefined;
  /** Who answered. */
  readonly by?: string | undefined;
}

export interface Schedule {
  readonly name: ChannelName;
  readonly remindMs?: number | undefined;
}

type Topic = Pick<Notice, 'kind' | 'id' | 'to'>;

/** The mark of a hold that was announced, or the thread of an approval. */
export const markOf = (channel: string, id: string): string => `${channel} ${id}`;

const keyOf = ({ kind, id, to }: Topic): string => `${kind} ${id} ${to}`;
const outboxIn = (books: Books, channel: ChannelName) => books.need('marks', channel) as Outbox;
const toldIn = (books: Books, channel: string, id: string) =>
  (books.get('marks', markOf(channel, id)) as Thread | undefined)?.told ?? [];

/** Each person has one reminder at most, and it may wait for hours. */
export const isFull = ({ notices }: Pick<Outbox, 'notices'>): boolean =>
  notices.length >= MAX_NOTICES && notices.filter(({ kind }) => kind !== 'reminder').length >= MAX_NOTICES;

function save(books: Books, outbox: Outbox): Outbox {
  books.put('marks', outbox);
  return outbox;
}

/** An outbox while it takes in news. */
class Intake {
  readonly #books: Books;
  readonly #outbox: Outbox;
  readonly #remindMs: number | undefined;
  readonly #notices: Map<string, Notice>;
  readonly #paces: Map<string, Pace>;

  constructor(books: Books, outbox: Outbox, { remindMs }: Schedule) {
    this.#books = books;
    this.#outbox = outbox;
    this.#remindMs = remindMs;
    this.#notices = new Map(outbox.notices.map((notice) => [keyOf(notice), notice]));
    // A period lasts until its notices have left, so that a channel which was dead does not come back with a flood.
    const behind = new Set(
      outbox.notices.flatMap(({ kind, to }) => (kind === 'approval' || kind === 'hold' ? to : [])),
    );
    const paces = outbox.paces?.filter(({ to, sinceMs }) => books.nowMs < sinceMs + PERIOD_MS || behind.has(to));
    this.#paces = new Map(paces?.map((pace) => [pace.to, pace]));
  }

  get isFull(): boolean {
    return this.#notices.size >= MAX_NOTICES && isFull({ notices: [...this.#notices.values()] });
  }

  take({ kind, id, to, by }: News): void {
    const [books, channel] = [this.#books, this.#outbox.id];
    if (kind === 'answer') {
      const queued = [...this.#notices.values()].filter((notice) => notice.id === id);
      const told = toldIn(books, channel, id);
      for (const each of [...told, ...queued]) this.#add({ kind: 'approval', id, to: each.to });
      // Someone who keeps up with their messages is not flooded.
      const pace = this.#paces.get(told.find((each) => by !== undefined && isSameParty(each.to, by))?.to ?? '');
      if (pace?.count) this.#paces.set(pace.to, { ...pace, count: pace.count - 1 });
      return;
    }
    if (kind === 'hold') {
      if (books.get('marks', markOf(channel, id))) return;
      books.put('marks', { id: markOf(channel, id), dueAtMs: books.nowMs + REMEMBER_HOLDS_MS });
    }
    if (to) for (const person of to) this.#tell(person, { kind, id, to: person });
    else this.#add({ kind, id });
  }

  save(seq: number): Outbox {
    const paces = this.#paces.size > 0 ? [...this.#paces.values()] : undefined;
    return save(this.#books, { ...this.#outbox, seq, notices: [...this.#notices.values()], paces });
  }

  #tell(to: string, topic: Topic): void {
    const { nowMs } = this.#books;
    const pace = this.#paces.get(to) ?? { to, sinceMs: nowMs, count: 0 };
    if (this.#remindMs) this.#add({ kind: 'reminder', id: '', to }, nowMs + this.#remindMs);
    if (pace.count < MAX_IN_PERIOD) {
      this.#paces.set(to, { ...pace, count: pace.count + 1 });
      this.#add(topic);
      return;
    }
    // A summary is written when it is sent, so one that has yet to leave covers this too.
    if (this.#notices.has(keyOf({ kind: 'summary', id: '', to }))) this.#add({ kind: 'summary', id: '', to });
    else this.#add({ kind: 'summary', id: '', to }, pace.hasSummary ? nowMs + PERIOD_MS : nowMs);
    this.#paces.set(to, { ...pace, hasSummary: true });
  }

  #add(topic: Topic, atMs = this.#books.nowMs): void {
    const queued = this.#notices.get(keyOf(topic));
    const fresh = { ...topic, sinceMs: this.#books.nowMs, failures: 0, nextAtMs: atMs };
    this.#notices.set(keyOf(topic), queued?.sender ? { ...queued, isOvertaken: true } : (queued ?? fresh));
  }
}

const readsFor = (channel: ChannelName, news: readonly News[]) => [
  byId('marks', channel),
  ...news.filter(({ kind }) => kind !== 'approval').map(({ id }) => byId('marks', markOf(channel, id))),
];

/** A new outbox starts at `seq`, with what was open before it. */
export const openOutbox = (channel: Schedule, open: readonly News[], seq: number): Operation<Outbox> => ({
  reads: readsFor(channel.name, open),
  apply(books) {
    if (books.get('marks', channel.name)) return outboxIn(books, channel.name);
    const intake = new Intake(books, { id: channel.name, v: 1, seq, notices: [] }, channel);
    for (const news of open) if (!intake.isFull) intake.take(news);
    return intake.save(seq);
  },
});

/** Takes in what was found in the log before `end`, in its order. Another process may have been there first. */
export const collect = (channel: Schedule, found: readonly News[], end: number): Operation<Outbox> => ({
  reads: readsFor(channel.name, found),
  apply(books) {
    const outbox = outboxIn(books, channel.name);
    const intake = new Intake(books, outbox, channel);
    for (const news of found.filter(({ seq }) => seq >= outbox.seq)) {
      if (intake.isFull) return intake.save(news.seq);
      intake.take(news);
    }
    return intake.save(Math.max(outbox.seq, end));
  },
});

/** The notices that may be sent now: those whose time has come, and those whose senders have ended. */
export function dueIn({ notices, pausedUntilMs = 0 }: Outbox, departed: readonly string[], nowMs: number): Notice[] {
  if (nowMs < pausedUntilMs) return [];
  return notices.filter(({ nextAtMs, sender }) => nextAtMs <= nowMs || (sender && departed.includes(sender)));
}

/** Makes some of the due notices one process's to send, for a time. */
export const lease = (
  channel: ChannelName,
  sender: string,
  departed: readonly string[],
  count: number,
  forMs: number,
): Operation<Notice[]> => ({
  reads: [byId('marks', channel)],
  apply(books) {
    const outbox = outboxIn(books, channel);
    const due = dueIn(outbox, departed, books.nowMs).slice(0, count);
    const terms = { sender, nextAtMs: books.nowMs + forMs, isOvertaken: undefined };
    const leased = new Map(due.map((notice) => [notice, { ...notice, ...terms }]));
    if (leased.size > 0) save(books, { ...outbox, notices: outbox.notices.map((each) => leased.get(each) ?? each) });
    return [...leased.values()];
  },
});

/** How an attempt ended. A notice with no `again` is done with. */
export interface SendResult {
  readonly again?: { readonly inMs: number; readonly failures: number } | undefined;
  /** Holds back every notice, for a receiver that asked. */
  readonly pauseMs?: number | undefined;
  /** What its person now knows of the approval, and until when more can happen to that. */
  readonly thread?: { readonly told: Told; readonly untilMs: number } | undefined;
}

/** News that came while a notice was on its way needs another. A reminder finds its own time. */
const afterOvertaking = ({ kind, isOvertaken }: Notice): SendResult['again'] =>
  isOvertaken && { inMs: kind === 'summary' ? PERIOD_MS : 0, failures: 0 };

/** Ends a lease. */
export function conclude(
  channel: ChannelName,
  leased: Notice,
  { again, pauseMs, thread }: SendResult = {},
): Operation<void> {
  const threadId = markOf(channel, leased.id);
  return {
    reads: [byId('marks', channel), ...(thread ? [byId('marks', threadId)] : [])],
    apply(books) {
      const outbox = outboxIn(books, channel);
      const notices = outbox.notices.flatMap((notice) => {
        if (keyOf(notice) !== keyOf(leased)) return notice;
        const next = again ?? afterOvertaking(notice);
        if (!next) return [];
        // The lease ran out, and the notice is another's now.
        if (notice.nextAtMs !== leased.nextAtMs) return notice;
        const nextAtMs = books.nowMs + next.inMs;
        const sinceMs = next.failures === 0 ? nextAtMs : notice.sinceMs;
        return { ...notice, sender: undefined, isOvertaken: undefined, failures: next.failures, sinceMs, nextAtMs };
      });
      save(books, { ...outbox, notices, ...(pauseMs && { pausedUntilMs: books.nowMs + pauseMs }) });
      if (!thread) return;
      const others = toldIn(books, channel, leased.id).filter(({ to }) => to !== leased.to);
      books.put('marks', { id: threadId, told: [...others, thread.told], dueAtMs: thread.untilMs });
    },
  };
}
