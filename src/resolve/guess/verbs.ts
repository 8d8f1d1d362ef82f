/** Guesses what a tool does. A wrong guess should cost a prompt, and never an effect. */

import type { Verb } from '../../core/grants/verbs.ts';
import type { JsonObject } from '../../util/json.ts';
import { type Argument, isText } from './arguments.ts';
import { wordsOf } from './words.ts';

export type Basis = 'profile' | 'name' | 'arguments' | 'annotations' | 'method' | 'nothing';

export interface Guess {
  readonly verbs: readonly Verb[];
  readonly basis: Basis;
}

interface Clues {
  readonly name: string;
  readonly annotations: JsonObject;
  /** Its path arguments keep it inside the granted folders. */
  readonly isConfined: boolean;
  readonly hasMoney: boolean;
  readonly hasUrl: boolean;
}

const table = (rows: readonly (readonly [words: string, ...verbs: Verb[]])[]) =>
  new Map(rows.flatMap(([words, ...verbs]) => words.split(' ').map((word) => [word, verbs])));

/** These count wherever they stand in a name, as in `find_and_delete`. */
const ALWAYS = table([
  ['delete remove rm destroy purge erase wipe truncate unlink overwrite', 'delete'],
  ['kill terminate shutdown', 'terminate'],
  ['exec execute eval', 'execute'],
  ['send', 'communicate'],
  ['pay', 'transact'],
  ['chmod chown revoke', 'change_privilege'],
  ['env secret secrets password passwords credential credentials', 'issue_credential'],
]);

/** These count only as the first verb, because `get_post` posts nothing. */
const LEADING = table([
  ['get read list search find show view describe stat status info tree diff count lookup query inspect grep', 'read'],
  ['create add make mkdir insert', 'create'],
  ['write save put upsert', 'create', 'update'],
  ['edit update set patch modify replace', 'update'],
  ['append', 'append'],
  ['move rename mv', 'create', 'delete'],
  ['drop clear reset', 'delete'],
  ['run invoke install', 'execute'],
  ['stop restart', 'terminate'],
  ['grant share invite', 'change_privilege'],
  ['post reply email notify forward', 'communicate'],
  ['publish deploy push merge upload', 'publish'],
  ['cancel', 'cancel'],
  ['transfer charge refund purchase buy sell withdraw payout', 'transact'],
]);

export const ROUTINE: readonly Verb[] = ['discover', 'read', 'query', 'compute', 'create', 'update', 'append'];

export function guessVerbs(clues: Clues): Guess {
  const { verbs, basis } = guessAction(clues);
  if (!verbs.every((verb) => ROUTINE.includes(verb))) return { verbs, basis };
  if (clues.hasUrl) return { verbs: [...verbs, 'communicate'], basis: basis === 'name' ? 'arguments' : basis };
  if (clues.annotations.openWorldHint === true) return { verbs: [...verbs, 'communicate'], basis: 'annotations' };
  return { verbs, basis };
}

/** What a server says of a tool never makes it safer than its name does. */
function guessAction({ name, annotations, isConfined, hasMoney }: Clues): Guess {
  const { readOnlyHint, destructiveHint, openWorldHint } = annotations;
  const words = wordsOf(name);
  const leading = words.map((word) => LEADING.get(word)).find(Boolean) ?? [];
  const named = [...new Set([...leading, ...words.flatMap((word) => ALWAYS.get(word) ?? [])])];
  const reads = named.every((verb) => verb === 'read');
  if (hasMoney && !(reads && (named.length > 0 || readOnlyHint === true)))
    return {
      verbs: [...new Set([...named.filter((verb) => !ROUTINE.includes(verb)), 'transact'] as const)],
      basis: 'arguments',
    };
  if (!named.every((verb) => ROUTINE.includes(verb))) return { verbs: named, basis: 'name' };

  // Servers call any overwrite destructive, but to edit the granted files is the work itself.
  if (!reads && isConfined) return { verbs: named, basis: 'name' };
  if (reads && readOnlyHint === true) return { verbs: ['read'], basis: 'annotations' };
  if (destructiveHint === true) return { verbs: ['update', 'delete'], basis: 'annotations' };
  if (destructiveHint === false && openWorldHint === false)
    return { verbs: reads ? ['update'] : named, basis: 'annotations' };
  if (!reads) return { verbs: [...named, 'publish'], basis: 'name' };
  if (named.length > 0 && readOnlyHint !== false) return { verbs: named, basis: 'name' };
  return { verbs: ['execute'], basis: 'nothing' };
}

/** The language of a tool that takes a program, in which it can name any file or row. */
export function languageOf(name: string, description: string, all: readonly Argument[]): string | undefined {
  const takes = (pattern: RegExp) => all.some((each) => isText(each) && pattern.test(each.word));
  const about = `${wordsOf(name).join(' ')} ${description} ${all.map(({ schema }) => schema.description ?? '').join(' ')}`;
  if (takes(/(^|_)sql(_|$)/)) return 'SQL';
  if (takes(/^(query|queries|statements?)$/) && /sql|postgres|\bSELECT\b/i.test(about.replace(/\b[Ss]elect\b/g, '')))
    return 'SQL';
  const isShell = wordsOf(name).some((word) => /^(shell|bash|sh|zsh|powershell)$/.test(word));
  if (takes(/(^|_)(commands?|cmd|command_line)$/) || (isShell && takes(/./))) return 'shell commands';
  // A nested `code` is as often a country's or a voucher's, so what is said of other arguments does not count for it.
  const isProgram = (each: Argument) =>
    /\b(run|exec|eval)/i.test(
      each.parent ? `${wordsOf(name).join(' ')} ${description} ${each.schema.description}` : about,
    );
  return all.some((each) => isText(each) && /^(script|code)$/.test(each.word) && isProgram(each)) ? 'code' : undefined;
}
