/** What a grant can still use, given all that its ancestors have left. It says nothing of whose limit that is. */
import { type Cap, currenciesIn, meterFor } from '../core/grants/caps.ts';
import type { Link } from '../core/grants/chain.ts';
import { formatMinor } from '../util/money.ts';
import { CALLS, formatMillionths, ONE } from '../util/quantity.ts';
import { formatInstant } from '../util/time.ts';
import { refillOf, roomIn } from './accounts.ts';
import type { Books } from './books.ts';

interface Left {
  /** A decimal. Money is in major units. */
  remaining: string;
  /** When the limit that leaves the least next gives some back. */
  refillsAt?: string | undefined;
}

export interface Allowance {
  /** Absent if no budget bounds it. Otherwise it can pay in no other currency. Currencies may share one budget. */
  budgets?: ({ currency: string } & Left)[] | undefined;
  quotas: ({ unit: string } & Left)[];
}

interface Room {
  readonly room: bigint;
  readonly refillsMs: number;
}

export function allowanceOf(books: Books, links: readonly Link[]): Allowance {
  const roomsOn = (meter: string): Room[] =>
    links.flatMap(({ account: id, caps = [], quotas }) => {
      const account = books.need('accounts', id);
      return ([...caps, ...quotas] as Cap[])
        .filter(({ worth }) => worth.has(meter))
        .map((cap) => ({
          room: roomIn(account, cap, meter, books.nowMs),
          refillsMs: refillOf(account, cap, books.nowMs),
        }));
    });
  const callsForLife = links.flatMap(({ account, statement: { limits } }): Room[] => {
    if (limits?.calls === undefined) return [];
    const left = Math.max(0, limits.calls - books.need('accounts', account).calls);
    return [{ room: BigInt(left) * BigInt(ONE), refillsMs: Infinity }];
  });

  const bounds = links.flatMap(({ caps }) => (caps ? [caps.flatMap(({ stated }) => currenciesIn(stated))] : []));
  const currencies = [...new Set(bounds.at(-1))].filter((code) => bounds.every((each) => each.includes(code)));
  const budgets = currencies.map((currency) => ({
    currency,
    ...least(roomsOn(currency), (minor) => formatMinor(minor, currency)),
  }));
  const units = new Set(links.flatMap(({ quotas }) => quotas.map(({ stated }) => stated.unit)));
  if (callsForLife.length > 0) units.add(CALLS);
  const quotas = Array.from(units, (unit) => ({
    unit,
    ...least([...roomsOn(meterFor(unit)), ...(unit === CALLS ? callsForLife : [])], formatMillionths),
  }));
  return { ...(bounds.length > 0 && { budgets }), quotas };
}

/** Of two that leave as little, there is no more until both have refilled. */
function least(rooms: readonly Room[], format: (amount: bigint) => string): Left {
  const { room, refillsMs } = rooms.reduce((a, b) =>
    b.room < a.room || (b.room === a.room && b.refillsMs > a.refillsMs) ? b : a,
  );
  return { remaining: format(room), ...(Number.isFinite(refillsMs) && { refillsAt: formatInstant(refillsMs) }) };
}
