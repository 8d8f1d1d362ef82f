/** Guesses what a tool does. A wrong guess should cost a prompt, and never an effect. */

import type { Verb } from '../../core/grants/verbs.ts';
import type { JsonObject } from '../../util/json.ts';
import type { Argument } from './arguments.ts';
import { phraseOf, type Reading, readName } from './names.ts';
import { isOfThisMachine, type PlacedPath } from './paths.ts';
import { type Prose, readProse } from './prose.ts';
import { revealsSecrets } from './reveals.ts';
import { type Switch, selectorAmong, switchesAmong } from './switches.ts';
import { MESSAGES } from './vocabulary.ts';

export type Basis = 'profile' | 'name' | 'description' | 'arguments' | 'annotations' | 'method' | 'nothing';

export interface Guess {
  readonly verbs: readonly Verb[];
  readonly basis: Basis;
  /** It only reads, and these arguments can make it do more. Their verbs are not among `verbs`. */
  readonly switches?: readonly Switch[];
}

export interface Clues {
  readonly service: string | undefined;
  readonly name: string;
  readonly description: string;
  readonly annotations: JsonObject;
  readonly all: readonly Argument[];
  readonly paths: readonly PlacedPath[];
  /** If it changes anything, that is only the files which its paths name. */
  readonly editsOnly: boolean;
  readonly hasMoney: boolean;
}

export const ROUTINE: readonly Verb[] = ['discover', 'read', 'query', 'compute', 'create', 'update', 'append'];

const isRoutine = (verbs: readonly Verb[]): boolean => verbs.every((verb) => ROUTINE.includes(verb));

/** A change that no path confines is one outside the project, and the starter rules ask about that as `publish`. */
export const asking = (verbs: readonly Verb[]): Verb[] => [
  ...new Set(isRoutine(verbs) ? [...verbs, 'publish' as const] : verbs),
];

const UPLOADS = /\bupload|\b(using|via|through|to) .*\b(API|endpoint|service)\b/i;

const UNKNOWN: Guess = { verbs: ['execute'], basis: 'nothing' };

export function guessVerbs(clues: Clues): Guess {
  const { name, all, paths, hasMoney } = clues;
  const prose = readProse(clues.description, name);
  const reading = readName(name, prose);
  const named = reading.says === 'change' ? reading.verbs : [];
  const basis = reading.says === 'change' ? undefined : basisOfRead(reading, prose, clues);
  if (hasMoney && !basis)
    return {
      verbs: [...new Set([...named.filter((verb) => !ROUTINE.includes(verb)), 'transact'] as const)],
      basis: 'arguments',
    };
  if (reading.says === 'change') {
    if (clues.editsOnly && (clues.annotations.openWorldHint !== true || areDefaults(clues.annotations)))
      return { verbs: named, basis: 'name' };
    // To delete what is not on this machine would otherwise count as losing nothing.
    return {
      verbs: paths.some(isOfThisMachine) ? [...new Set([...named, 'publish' as const])] : asking(named),
      basis: 'name',
    };
  }

  const secret: Verb[] = revealsSecrets(name, prose, clues.service) ? ['issue_credential'] : [];
  const about = `${clues.service} ${name} ${clues.description}`;
  const selector = selectorAmong(all);
  if (selector && selector.verbs.length > 0) {
    const others = switchesAmong(all, about, selector);
    return { verbs: ['read', ...secret], basis: 'arguments', switches: [selector, ...others] };
  }
  const nouns = reading.says === 'nothing' && !basis ? reading.verbs : [];
  if (prose.changes.length > 0) {
    const posts = prose.changes.includes('create') && MESSAGES.test(phraseOf(name).split(' ').at(-1) ?? '');
    return {
      verbs: [...new Set([...prose.changes, ...nouns, posts ? 'communicate' : 'publish'] as const)],
      basis: 'description',
    };
  }
  if (!basis) return nouns.length > 0 ? { verbs: asking(nouns), basis: 'nothing' } : UNKNOWN;
  if (isDisowned(clues, prose, basis)) return { verbs: ['update', 'publish'], basis: 'annotations' };
  if (
    paths.some((each) => isOfThisMachine(each) && !each.isOutput) &&
    prose.sentences.slice(0, 2).some((each) => UPLOADS.test(each))
  )
    return { verbs: ['read', 'communicate'], basis: 'description' };
  return { verbs: ['read', ...secret], basis, switches: switchesAmong(all, about) };
}

const CONTENT = /^(body|content|message|title|value|data|payload|fields|enabled)$/;
const SAVES =
  /\b(sav(e|es|ed|ing)|writ(e|es|ten)|to (a |the )?(local |specified )?(file|disk|folder|director)|jobs?|starts?|emails?|new|creat\w+)\b/i;

/** Why the tool can be taken for a read, if it can. An annotation is never enough for what may lie outside the project. */
function basisOfRead(reading: Reading, prose: Prose, { name, annotations, all, paths }: Clues): Basis | undefined {
  const hasContent = all.some(({ word, isRequired }) => isRequired && CONTENT.test(word));
  // `show_notification` is given what it shows.
  if (reading.says === 'read') return hasContent && /\bshow\b/.test(phraseOf(name)) ? undefined : 'name';
  const isHinted = annotations.readOnlyHint === true;
  if (hasContent) return undefined;
  const phrase = phraseOf(name);
  const [opening = ''] = prose.sentences;
  // A snapshot of a page is read, and one of a disk is made.
  if (/\bscreenshot$/.test(phrase) || (/\bsnapshot$/.test(phrase) && /\b(page|screen|accessibility)\b/i.test(opening)))
    return 'name';
  if (reading.says === 'unsure') {
    const { verb } = reading;
    const isPlaced = paths.some((each) => isOfThisMachine(each) && each.argument.isRequired && !each.isOutput);
    if (isHinted && isPlaced && /^(open|load|parse|extract|preview)$/.test(verb)) return 'annotations';
    if (verb === 'check')
      return /\b(status|health|exists|availability|permissions?|access|connection)$/.test(phrase) ||
        /^\W*(\w+ (if|whether|that|for|the \w+ of)|get|list|return|validat)/i.test(opening)
        ? 'description'
        : undefined;
    if (SAVES.test(opening)) return undefined;
    if (/^(compute|preview|suggest|recommend)$/.test(verb)) return 'name';
    const returns = prose.sentences.some((each) => /\breturns?\b.*\b(content|base64|text|data|embedded)/i.test(each));
    const hands =
      /^(download|export|extract|parse)$/.test(verb) &&
      returns &&
      !prose.sentences.some((each) => SAVES.test(each.replace(/\bcan be .*/, '')));
    return prose.opening === 'read' || hands ? 'description' : undefined;
  }
  if (reading.says !== 'nothing' || /\bmanage/.test(phrase)) return undefined;
  if (prose.opening === 'read') return 'description';
  return reading.isPlural && reading.verbs.length === 0 && isHinted && prose.sentences.length === 0
    ? 'name'
    : undefined;
}

/** Some libraries spell out the protocol's defaults for every tool whose author said nothing. */
const areDefaults = ({ readOnlyHint, destructiveHint, idempotentHint, openWorldHint }: JsonObject): boolean =>
  readOnlyHint === false && destructiveHint === true && idempotentHint === false && openWorldHint === true;

/** Whether the server says that what seems a read is none. */
function isDisowned({ annotations, paths }: Clues, prose: Prose, basis: Basis): boolean {
  const { readOnlyHint, destructiveHint } = annotations;
  if (readOnlyHint === true || (areDefaults(annotations) && prose.opening === 'read')) return false;
  // That it can save its result is reason enough for a server to say so.
  const maySave = basis === 'name' && paths.some(({ isOutput }) => isOutput);
  return destructiveHint === true || (readOnlyHint === false && !maySave);
}
