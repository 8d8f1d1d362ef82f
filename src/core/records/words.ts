/** What a search finds a decision by. It has only what the decision's principal may read, so no search tells them more. */
import { refusal } from '../../util/errors.ts';
import { isList, isObject, type Json } from '../../util/json.ts';
import { decoded } from './readable.ts';
import { type DecisionEntry, type EvidenceRecord, isDecision } from './record.ts';
import { keyParts, ownReasons } from './terms.ts';

const MAX_SEARCH_LENGTH = 1000;
const MAX_PARTS = 32;
/** A shorter part, such as "ada" or 1042, would be in some ids by chance. */
const MIN_PART_OF_ID = 5;
const ID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

const wordsIn = (text: string): string[] =>
  text
    .normalize()
    .toLowerCase()
    .match(/[^\s\p{C}]+/gu) ?? [];

function leavesOf(value: Json | undefined, leaves: (string | undefined)[]): void {
  if (isList(value) || isObject(value)) for (const member of Object.values(value)) leavesOf(member, leaves);
  else if (typeof value === 'string' || typeof value === 'number') leaves.push(String(value));
}

export function wordsOf(decision: DecisionEntry): Set<string> {
  const { decisionId, approvalId, run, tool, actor, principal, grant, purpose, rules = [], items = [] } = decision;
  const texts = [decisionId, approvalId, run, tool, actor, principal, grant, purpose, ...rules];
  texts.push(...(decision.observed ?? decision).reasonCodes, ...ownReasons(decision), keyParts(decision).join(' '));
  for (const { summary, money, resources } of items)
    texts.push(summary, money?.amount, resources.map((uri) => decoded(uri) ?? uri).join(' '));
  leavesOf(decision.args, texts);
  return new Set(wordsIn(texts.join(' ')));
}

/** The parts of a search. Quotes, a prompt's `$` and the dot of `./src` are how people write things, and are not sought. */
export function partsOf(search = ''): string[] {
  const parts = search.length > MAX_SEARCH_LENGTH ? undefined : [...new Set(wordsIn(search))];
  if (!parts || parts.length > MAX_PARTS)
    throw refusal('ARGUMENTS_INVALID', `a search has at most ${MAX_PARTS} words and ${MAX_SEARCH_LENGTH} characters`);
  const bare = parts.map((part) => part.replace(/^["'`“‘]+|["'`”’]+$|^\$$|^\.(?=\/)/g, '')).filter(Boolean);
  return bare.length > 0 ? bare : parts;
}

export const hasPart = (word: string, part: string): boolean =>
  word.includes(part) && (part.length >= MIN_PART_OF_ID || !ID.test(word));

/** Whether it is a decision with every part in one of its words. */
export function mentions(record: EvidenceRecord, parts: readonly string[]): boolean {
  const words = isDecision(record) ? [...wordsOf(record)] : [];
  return parts.every((part) => words.some((word) => hasPart(word, part)));
}
