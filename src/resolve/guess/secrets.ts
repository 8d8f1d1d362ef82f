/** Guesses which arguments must never reach the evidence. */
import { canBeNamed, descriptionsOf, hasType, type Member, withAncestors } from './members.ts';

const endingIn = (...words: string[]): RegExp => new RegExp(`(^|_)(${words.join('|')})$`);

const CARD_CHECKS = ['cv[cvn]_?2?(_code|_number)?', 'csc', 'security_code', 'verification_value'];

const SECRET_WORD = endingIn(
  ...['password', 'passwd', 'passphrase', 'passcode', 'secret', 'otp', '(api_?|private_|secret_)key'],
  '(access|auth|authori[sz]ation|refresh|bearer|id|session|card|network|payment|pay|billing|vault|donation)_token',
  ...['(card|cc)_?(number|num|no)', '[df]?pan', 'primary_account_number', 'card_(verification_)?code', ...CARD_CHECKS],
  ...['pin(_code|_block)?', 'cryptogram', 'cavv', 'track_?[12](_data)?', 'track_data', 'encrypted_\\w+'],
  ...['ssn', 'social_security_number'],
);

const OF_A_CARD = endingIn(...CARD_CHECKS, 'exp(iry|iration)?(_(month|year))', 'expiry', 'card_?holder(_name)?');

const SAYS_CARD =
  /^(\S+ ){0,4}?(card number|primary account number|card (verification|security|validation) (code|value|number))/i;
const SAYS_PART = /\b(last|first|masked|truncated|ends?)\b/i;

/** A card's own number is often just called `number`. */
function isCardNumber(member: Member): boolean {
  const { word, parent } = member;
  const openings = descriptionsOf(member).map((text) => SAYS_CARD.exec(text) && text.split(/[.\n]/, 1).join());
  if (openings.some((opening) => opening && !SAYS_PART.test(opening))) return true;
  if (!parent || !/^(account_)?(number|num|no)$/.test(word)) return false;
  if (/(^|_)(cards?|cc)(_(details|data|info))?$/.test(parent.word)) return true;
  return word === 'number' && parent.members.some((each) => OF_A_CARD.test(each.word));
}

function isSecret(member: Member): boolean {
  const { word, schemas } = member;
  const isFree = schemas.some(
    (each) => !each.enum && each.const === undefined && /string|integer|number/.test(`${each.type}`),
  );
  const isUntyped = schemas.every((each) => !each.type && !each.enum && !each.properties);
  if (!isFree && !isUntyped) return false;
  if (/^(masked|truncated)_/.test(word)) return false;
  if (word === 'token' && /(^|_)(card|wallet|pay|payment_(method|source))$/.test(member.parent?.word ?? ''))
    return true;
  // A camera pans by a number.
  if (word === 'pan' && hasType(member, 'number')) return false;
  return SECRET_WORD.test(word) || schemas.some(({ format }) => format === 'password') || isCardNumber(member);
}

/**
 * The dotted paths to declare. Where a secret has no path of its own, what holds it is declared whole: a map, a
 * member that repeats a schema with a secret in it, or an argument that was too large to search.
 */
export function secretsAmong(all: readonly Member[]): string[] {
  const found = all.filter((member) => member.parent && !member.isUnread && isSecret(member));
  const holders = new Set(found.flatMap(withAncestors));
  const secrets = new Set([
    ...found,
    ...all.filter(({ repeats }) => repeats && holders.has(repeats)),
    ...all.filter(({ isUnread }) => isUnread).flatMap((member) => withAncestors(member).at(-2) ?? []),
  ]);
  const named = new Set([...secrets].flatMap((member) => withAncestors(member).slice(0, -1).find(canBeNamed) ?? []));
  return [...named]
    .filter(({ parent }) => !withAncestors(parent).some((each) => named.has(each)))
    .map(({ path }) => path.join('.'));
}
