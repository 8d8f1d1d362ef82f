/** Reads what a tool does from how its name is built. */
import type { Verb } from '../../core/grants/verbs.ts';
import type { Prose } from './prose.ts';
import {
  ALWAYS,
  changeBy,
  IDIOMS,
  isPlural,
  isReadVerb,
  MESSAGES,
  NOUNS,
  READINGS,
  READS,
  UNSURE,
} from './vocabulary.ts';
import { wordsOf } from './words.ts';

export type Reading =
  | { readonly says: 'read' }
  | { readonly says: 'change'; readonly verbs: readonly Verb[] }
  /** Its verb reads or writes, such as `export`. */
  | { readonly says: 'unsure'; readonly verb: string }
  /** It has no verb. `verbs` are what it does if one of its nouns is a verb after all. */
  | { readonly says: 'nothing'; readonly verbs: readonly Verb[]; readonly isPlural: boolean };

const NEVER_NOUNS =
  /^(set|put|mark|make|new|clear|reset|flush|move|stop|restart|cancel|close|(un|re)\w+(?<!reply|refund))$/;

const READ: Reading = { says: 'read' };
const change = (verbs: readonly Verb[]): Reading => ({ says: 'change', verbs: [...new Set(verbs)] });

export const phraseOf = (name: string): string =>
  IDIOMS.reduce((text, [idiom, meant]) => text.replace(idiom, meant), wordsOf(name).join(' '));

/** Each part of `get_or_create` counts. After the first, one that is only nouns adds nothing: `list_tags_and_branches`. */
export function readName(name: string, prose?: Prose): Reading {
  const [first = [], ...others] = phraseOf(name)
    .split(/ (?:and|or|then|n) /)
    .map((clause) => clause.split(' '));
  const head = readClause(first, prose);
  const verbs = others.flatMap((words): readonly Verb[] => {
    const reading = readClause(words, undefined);
    if (reading.says === 'change') return reading.verbs;
    if (reading.says === 'read') return [];
    // "Lists profit and loss reports" shows that `loss` is a noun.
    const asNoun = new RegExp(`\\band ${words.join(' ')}\\b(?! (it|them|the|an?)\\b)`, 'i');
    const hasObject = !isReadVerb(first.at(-1) ?? '') && prose?.opening === 'read';
    if (reading.says === 'nothing' && reading.verbs.length === 0 && hasObject && asNoun.test(prose.sentences[0] ?? ''))
      return [];
    if (reading.says === 'unsure' || !reading.isPlural) return ['update'];
    return NOUNS.get(words[0] ?? '') ?? (words.length > 1 ? ['update'] : []);
  });
  return verbs.length === 0 ? head : change([...(head.says === 'change' ? head.verbs : []), ...verbs]);
}

/** `create_message_template` makes no message. */
const endsNoun = (next: string | undefined): boolean => next === undefined || /^(to|on|in|for|add|create)$/.test(next);

function readClause(words: readonly string[], prose: Prose | undefined): Reading {
  const readAt = words.findIndex(isReadVerb);
  const leadAt = words.findIndex(changeBy);
  const always = words.flatMap((word) => ALWAYS.get(word) ?? []);
  const last = words.at(-1) ?? '';
  const saysRead =
    prose?.opening === 'read' && !(NEVER_NOUNS.test(words[leadAt] ?? '') && !(readAt >= 0 && readAt < leadAt));
  const changed = () => {
    const verbs = [...(changeBy(words[leadAt] ?? '') ?? []), ...always];
    const posts =
      verbs.includes('create') && words.some((word, index) => MESSAGES.test(word) && endsNoun(words[index + 1]));
    return change(posts ? [...verbs, 'communicate'] : verbs);
  };

  if (readAt < 0) {
    const unsure = words.find((word, index) => UNSURE.has(word) && (leadAt < 0 || index < leadAt));
    if (unsure && always.length === 0) return { says: 'unsure', verb: unsure };
    // In `deploy_status`, only the description shows that the first word is a noun.
    if (leadAt >= 0) return always.length === 0 && saysRead && READINGS.has(last) ? READ : changed();
    const verbs = words.slice(0, READINGS.has(last) ? -1 : undefined).flatMap((word) => NOUNS.get(word) ?? []);
    const isAsked = READINGS.has(last) && (saysRead || (verbs.length === 0 && !prose?.beginsWith(words.slice(0, -1))));
    return isAsked ? READ : { says: 'nothing', verbs, isPlural: isPlural(last) };
  }

  const verb = words[readAt] as string;
  if (always.length > 0) {
    // `get_create_fields` and `list_status_update` are about a change, where the description agrees.
    const isAbout = (word: string, index: number) =>
      !ALWAYS.has(word) ||
      (index > readAt && (word === 'update' || (index < words.length - 1 && /^(create|edit|write)$/.test(word))));
    return saysRead && /^(get|list|describe)$/.test(verb) && words.every(isAbout) ? READ : changed();
  }
  if (leadAt >= 0 && leadAt < readAt) return saysRead || (verb === 'get' && verb === last) ? READ : changed();
  if (READS.has(verb) || saysRead) return READ;
  // The word may be a noun: of the verb after it in `list_clear`, or of one that is not known before it.
  const after = readAt < words.length - 1 && (changeBy(last) ?? (last === 'run' ? NOUNS.get(last) : undefined));
  if (after) return change(after);
  const before = words.slice(0, readAt);
  return before.some((word) => UNSURE.has(word)) || prose?.beginsWith(before) ? change(['update']) : READ;
}
