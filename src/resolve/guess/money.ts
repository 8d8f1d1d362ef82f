/** Guesses where a call states the money that it moves. */

import { canBeNamed, descriptionsOf, hasType, type Member, withAncestors } from './members.ts';
import { wordsOf } from './words.ts';

interface MoneyGuess {
  /** Every call has an amount. */
  readonly isRequired: boolean;
  /** Absent if the schema does not settle which amount counts, or in which currency. */
  readonly declared?: {
    /** The argument with the items, if the amounts are in a list. */
    readonly each: string | undefined;
    readonly amount: string;
    readonly currency: string | { const: string };
    readonly unit: 'minor' | undefined;
  };
  /** The arguments of `declared` that the schema lets a call leave out. */
  readonly optional: readonly string[];
  /** Other amounts that may be charged on top. */
  readonly extras: readonly string[];
}

export interface MoneyClues {
  /** The tool's name says that it moves money. */
  readonly isPayment: boolean;
  /** The API is known to give whole numbers in minor units. */
  readonly countsMinor: boolean;
}

const CURRENCY = /(^|_)(currency|ccy)(_code|_iso|_id)?$/;
const AMOUNT = /(^|_)(amount|amt|cents)(_|$)/;
const BESIDE_CURRENCY = /^(value|total|sum|price|minor_units|value_(in_)?minor(_units)?)$/;
const NOT_A_SUM = /_(type|id|kind|mode|unit|description|reference|currency|code)$/;
/** An amount under one of these is a part of the payment, a bound on it, or about something else. */
const ASIDE =
  /(^|_)(fees?|tax|vat|tip|gratuity|surcharge|additional|discount|shipping|splits?|breakdown|limits?|max|maximum|min|minimum|risk|token|payment_(source|method))(_|$)/;
const ON_TOP = /(^|_)(tip|gratuity|surcharge|additional)(_|$)/;

const MOVES = /^(pay|transfer|charge|refund|payout|withdraw|capture)$/;
const MOVEMENT = /^((payment|transfer|charge|refund|payout|withdrawal|capture|reversal|donation)s?|pay)$/;

/** Whether a route that ends so makes a payment, as `/orders/{id}/refunds` does. */
export const endsInPayment = (text: string): boolean => MOVEMENT.test(wordsOf(text).at(-1) ?? '');

/** Whether a tool of this name does, as `refund_order` and `createPayout` do. */
export function namesPayment(name: string): boolean {
  const words = wordsOf(name);
  if (words.some((word) => /^(get|list|search|update|patch|edit|cancel|delete)$/.test(word))) return false;
  return MOVES.test(words[0] ?? '') || endsInPayment(name);
}

const isGiven = ({ schemas }: Member): boolean => !schemas.some(({ readOnly }) => readOnly === true);
const isScalar = (member: Member): boolean => !member.isList && hasType(member, 'string', 'number', 'integer');
const isCurrency = (member: Member): boolean =>
  CURRENCY.test(member.word) && !member.isList && member.members.length === 0;
const listsAround = ({ parent }: Member): Member[] => withAncestors(parent).filter(({ isList }) => isList);
const isUnder = (member: Member, words: RegExp): boolean => withAncestors(member).some(({ word }) => words.test(word));

/** What is paid is then some multiple of it. */
const isUnitPrice = (amount: Member): boolean =>
  isUnder(amount, /(^|_)unit_(price|amount)/) ||
  (isUnder(amount, /(^|_)price(_|$)/) &&
    withAncestors(amount.parent).some(({ members }) => members.some(({ word }) => /^(quantity|qty)$/.test(word))));

function isAmount(member: Member): boolean {
  const { word, parent, isRequired } = member;
  if (!parent || !isScalar(member) || !withAncestors(member).every(isGiven)) return false;
  const hasCurrency = parent.members.some(isCurrency);
  if (AMOUNT.test(word)) return !NOT_A_SUM.test(word) && (isRequired || hasCurrency || word === 'amount');
  return BESIDE_CURRENCY.test(word) && (hasCurrency || AMOUNT.test(parent.word));
}

/** Lower is likelier to be the sum that the call moves. */
function rankOf(amount: Member): number[] {
  const named = AMOUNT.test(amount.word) ? amount : (amount.parent as Member);
  const doubts = [isUnder(amount, ASIDE), !amount.isRequired, listsAround(amount).length, named.path.length];
  return [...doubts, !/^(total_)?amount(_money)?$/.test(named.word)].map(Number);
}

const compare = (a: readonly number[], b: readonly number[]): number =>
  a.map((each, at) => each - (b[at] as number)).find(Boolean) ?? 0;

/** The one beside the amount, or else the nearest above it. Of several, the one that shares the amount's prefix. */
function currenciesOf(amount: Member): Member[] {
  const levels = withAncestors(amount.parent).map(({ members }) => members.filter(isCurrency));
  const nearest = levels.find((level) => level.length > 0) ?? [];
  const prefix = amount.word.replace(/(amount|amt|cents|value).*/, '');
  const matching = nearest.filter(({ word }) => word.replace(/(currency|ccy).*/, '') === prefix);
  return matching.length > 0 ? matching : nearest;
}

function unitOf(amount: Member, countsMinor: boolean): 'minor' | undefined {
  if (/cents|minor/.test(amount.word)) return 'minor';
  const holder = BESIDE_CURRENCY.test(amount.word) && amount.parent?.parent ? [amount.parent] : [];
  const said = [amount, ...holder].flatMap(descriptionsOf).join(' ');
  // To take major units for minor ones would count a hundredth of each payment.
  if (/\b(major|(not|and|than) (in )?(cents|pence|minor))\b/i.test(said)) return undefined;
  const isMinor = /\b(cents|pence|minor|smallest|lowest denomination)\b/i.test(said);
  return isMinor || (countsMinor && hasType(amount, 'integer')) ? 'minor' : undefined;
}

function fixedCurrencyOf(amount: Member): { const: string } | undefined {
  const said = [wordsOf(amount.word).join(' ').toUpperCase(), ...descriptionsOf(amount)].join(' ');
  const [code, ...others] = new Set(said.match(/\b(USD|EUR|GBP|JPY|CHF|CAD|AUD)\b/g));
  return code && others.length === 0 ? { const: code } : undefined;
}

export function moneyAmong(all: readonly Member[], { isPayment, countsMinor }: MoneyClues): MoneyGuess | undefined {
  const ranked = all.filter(isAmount).map((member) => ({ member, rank: rankOf(member) }));
  const [best, ...others] = ranked.sort((a, b) => compare(a.rank, b.rank));
  if (!best || (!best.member.isRequired && isUnder(best.member, ASIDE))) return undefined;
  const { member: amount, rank } = best;
  const unsettled = { isRequired: amount.isRequired, optional: [], extras: [] };
  // An amount that is required settles it against any that is not. Otherwise another branch may have its own.
  const isRival = (other: (typeof ranked)[number]) =>
    compare(other.rank, rank) === 0 || (!amount.isRequired && isInOtherBranch(amount, other.member));
  if (others.some(isRival) || isUnitPrice(amount)) return unsettled;

  const [list, ...outer] = listsAround(amount);
  const [named, ...more] = currenciesOf(amount);
  const used = named ? [amount, named] : [amount];
  const nameOf = ({ path }: Member) => path.slice(list?.path.length).join('.');
  const currency = named ? nameOf(named) : fixedCurrencyOf(amount);
  const isInReach = (member: Member) => canBeNamed(member) && listsAround(member)[0] === list;
  if (!currency || more.length > 0 || outer.length > 0 || !used.every(isInReach)) return unsettled;
  const optional = used.filter(({ isRequired }) => !isRequired).map(({ path }) => path.join('.'));
  if (optional.length > 0 && !isPayment) return unsettled;

  return {
    isRequired: amount.isRequired,
    declared: { each: list?.path.join('.'), amount: nameOf(amount), currency, unit: unitOf(amount, countsMinor) },
    optional,
    extras: others.flatMap(({ member }) => (isUnder(member, ON_TOP) ? member.path.join('.') : [])),
  };
}

/** Whether no one schema has both, at the place where their paths part. */
function isInOtherBranch(amount: Member, other: Member): boolean {
  if (isUnder(other, ASIDE)) return false;
  const fork = withAncestors(amount).find((each) => withAncestors(other).includes(each)) as Member;
  const keys = [amount, other].map(({ path }) => path[fork.path.length] ?? '');
  return !fork.schemas.some(({ properties }) => keys.every((key) => Object.hasOwn(Object(properties), key)));
}
