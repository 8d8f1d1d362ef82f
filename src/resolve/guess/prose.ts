/** Reads a description for what it admits. */
import type { Verb } from '../../core/grants/verbs.ts';
import { changeBy, isReadVerb, NOUNS, TELLS, VAGUE } from './vocabulary.ts';
import { wordsOf } from './words.ts';

/** What stands before the first verb: a product and a bar, a tag, a heading, or "this tool". */
const PREAMBLE =
  /^(?:[^a-z[(]+|\[[^\]]*\]|\([^)]*\)|[\w ]{1,24}(?:\||:\s| - )|(?:use )?(?:this|an?|the) (?:tool|function|endpoint|method)(?: is used| allows you| lets you| can be used| will)?(?: to| for| that)?\b|use (?:this |it )?to\b|tools? (?:to|for)\b|(?:batch|bulk|\w+ly)\b)/i;

/** What a sentence denies or leaves to another tool is not admitted. */
const NOT_ITS_OWN = /\b(?:not|never|without|no|cannot|instead|use|before|after)\b.*|n't\b.*/i;
/** In "Get the ids to create and update issues", the second half is what they are good for. */
const PURPOSE = /\b(?:to|for|that|which|who|can|such as|e\.g|like|including|with|by|of)\b.*|[(:].*/i;

const WARNS =
  /\b(?:side[- ]effects?|destructive|irreversibl[ey]|will be (?:\w+ly )?(?:created|deleted|removed|marked|sent|charged|consumed|cleared|overwritten)|(?:is|are) (?:then |also |automatically )(?:created|deleted|removed|marked|sent|consumed|cleared)|(?:marked|marks?|marking)(?: \w+){0,3} as (?:read|seen|done))\b/i;

export interface Prose {
  /** The beginning of the description, in sentences, without what they deny. */
  readonly sentences: readonly string[];
  /** What its first verb does, if that is known. */
  readonly opening: 'read' | 'change' | undefined;
  /** What it admits to changing. */
  readonly changes: readonly Verb[];
  /** Whether it begins with one of these words, which is then likely a verb. */
  beginsWith(words: readonly string[]): boolean;
}

/** `creates` is `create`, `fetches` is `fetch`, and `listing` is `list`. */
const stemsOf = (word: string): string[] => [
  word,
  ...[/s$/, /es$/, /ing$/].map((ending) => word.replace(ending, '')),
  word.replace(/ies$/, 'y'),
  word.replace(/ing$/, 'e'),
];

const reads = (word: string): boolean => stemsOf(word).some((stem) => isReadVerb(stem) || TELLS.has(stem));

export const changeIn = (word: string): readonly Verb[] =>
  stemsOf(word).some((stem) => VAGUE.has(stem)) ? [] : (stemsOf(word).map(changeBy).find(Boolean) ?? []);

function withoutPreamble(text: string): string {
  const rest = reads(wordsOf(text.slice(0, 40))[0] ?? '') && /^[a-z]/i.test(text) ? text : text.replace(PREAMBLE, '');
  return rest === text ? text : withoutPreamble(rest);
}

/** The words of a sentence that stand where the tool's own verbs do. */
function verbsOf(sentence: string, isFirst: boolean): string[] {
  const own = sentence.replace(/^(?:if|when)\b[^,]*,/i, '').toLowerCase();
  const after = (lead: string, text: string) =>
    Array.from(
      text.matchAll(new RegExp(`(?:${lead})\\s*(?:(?:also|then|\\w+ly) )*([a-z]+)\\b(?= |$)`, 'g')),
      ([, word]) => word as string,
    );
  const withObject = /\b(?:and|or|then|,) ?(?:\w+ly )?([a-z]+) (?:it|them|one|an?|the|each|all)\b/g;
  const joined = isFirst
    ? after('\\b(?:and|or|then) ', own.replace(PURPOSE, '').replace(/ (view|read) (and|or) \w+/, '')).filter(
        (word) => !word.endsWith('s'),
      )
    : [];
  // "List, create or close tabs" and "Get/set the volume" begin with several verbs.
  const opening = isFirst ? wordsOf(/^\w+(?:\s*(?:[,/&]\s*(?:and |or )?|and |or )\s*\w+)*/.exec(own)?.[0] ?? '') : [];
  return [
    ...opening.slice(1),
    ...joined,
    ...(isFirst
      ? Array.from(own.replace(/\b(?:to|that|which|can)\b.*/, '').matchAll(withObject), ([, word]) => word as string)
      : []),
    // Later sentences often instruct the reader, so only "Creates a …" and "it will create" count there.
    ...Array.from(
      own.matchAll(
        /(?:^\W*|\b(?:and|or|then|it|this|tool|also) |, )(?:\w+ly )?([a-z]+(?:s|ing)) (?:it|them|one|an?|the|each|all|any|new)\b/g,
      ),
      ([, word]) => word as string,
    ),
    ...after('\\b(?:it|this|tool) will ', own),
  ];
}

export function readProse(description: string, name = ''): Prose {
  // Some servers repeat the name for a description.
  const text = description.trim() === name ? '' : withoutPreamble(description);
  const whole = text.split(/[.!;](?:\s+|$)|\s*\n\s*(?=[^a-z\s])/).filter(Boolean);
  const sentences = whole.map((sentence) => sentence.replace(/\s+/g, ' ').replace(NOT_ITS_OWN, ''));
  const words = wordsOf(whole[0] ?? '');
  const [first = '', second = ''] = words;
  const isVague = stemsOf(first).some((stem) => VAGUE.has(stem));
  // "Tag a list" has a verb, and "Tag details" has none.
  const asVerb =
    /^(an?|the|on|one|all)$/.test(second) && !isVague ? stemsOf(first).flatMap((stem) => NOUNS.get(stem) ?? []) : [];
  const opened = reads(first) ? [] : [...changeIn(first), ...asVerb];
  const later = sentences.flatMap((sentence, index) => verbsOf(sentence, index === 0)).flatMap(changeIn);
  const warned: Verb[] = sentences.some((sentence) => WARNS.test(sentence.replace(/\bnon-\w+/gi, '')))
    ? ['update']
    : [];
  return {
    sentences,
    opening: reads(first) ? 'read' : opened.length > 0 ? 'change' : undefined,
    changes: [...new Set([...opened, ...later, ...warned])],
    beginsWith: (named) => stemsOf(first).some((stem) => named.includes(stem)) && !words.slice(0, 4).some(reads),
  };
}
