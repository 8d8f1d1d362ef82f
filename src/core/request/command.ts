/** A shell command as rules and approvals name it. */
import { digestOfText } from '../../util/json.ts';
import { type Resource, resourceAt } from '../grants/resource.ts';

export const COMMAND_SCHEME = 'command:';

const MAX_LENGTH = 300;

/** The credentials that a program can be known to use. Each is a resource, such as `credential:///git`. */
export const CREDENTIALS = [
  'git',
  'ssh',
  'gh',
  'npm',
  'pypi',
  'docker',
  'kube',
  'aws',
  'gcloud',
  'azure',
  'postgres',
  'mysql',
] as const;

export type Credential = (typeof CREDENTIALS)[number];

export const credentialResource = (name: Credential): Resource => resourceAt(['credential:', '', name]);

/** A program of a command that needs a host or a credential, and that runs none of the project's code. */
export interface ProgramStep {
  /** Exactly what it will be started with, after the shell's expansions. The first is a name that is found in PATH. */
  readonly words: readonly string[];
  readonly cwd: string;
  /** Each is `name:port`, and a name may start with `*.`. */
  readonly hosts: readonly string[];
  readonly credential?: Credential | undefined;
  /** Its standard input, if the command gives it one: the text of a here-document, or true for a pipe or a file. */
  readonly input?: string | true | undefined;
}

export const quoteWord = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

/** One resource for each distinct list of words, however long. */
export function commandResource(words: readonly string[]): Resource {
  const line = words.map(quoteWord).join(' ');
  const isPlain = line.length <= MAX_LENGTH && !/^\.{0,2}$/.test(line);
  const name = isPlain ? line : `${line.slice(0, MAX_LENGTH).toWellFormed()} ${digestOfText(line)}`;
  return resourceAt([COMMAND_SCHEME, '', name]);
}

const isFlag = (word: string): boolean => /^-./.test(word);

/** `-f` is also in `-rf`, and `--force` in `--force=yes`. */
const isSpelling = (word: string, flag: string): boolean =>
  word === flag ||
  word.startsWith(`${flag}=`) ||
  (flag.length === 2 && /^-[a-z]+$/i.test(word) && word.includes(flag[1] as string));

/** Git and GNU's programs take `--no-verif` for `--no-verify`. One that ends with a whole word is mostly another flag. */
const isShortFor = (word: string, flag: string): boolean =>
  /^--\w/.test(word) && flag.startsWith(word) && flag[word.length] !== '-';

/** The flags that mean the same, by the words that a command starts with. To `git push`, `+main` is a forced branch. */
const SYNONYMS: Readonly<Record<string, readonly string[]>> = {
  'git push': ['--force -f +', '--delete -d'],
  'git commit': ['--no-verify -n', '--all -a'],
  'git branch': ['--delete -d -D', '--force -f -D'],
  'git tag': ['--delete -d', '--force -f'],
  'git add': ['--force -f', '--all -A'],
  'git checkout': ['--force -f'],
  'git clean': ['--force -f'],
  rm: ['--recursive -r -R', '--force -f'],
};

/** `-D` stands for two flags, so a rule that names it means neither of them alone. */
function hasSynonym(named: readonly string[], flag: string, words: readonly string[]): boolean {
  const [, groups = []] =
    Object.entries(SYNONYMS).find(([start]) => `${named.join(' ')} `.startsWith(`${start} `)) ?? [];
  const [same = [], other] = groups.map((group) => group.split(' ')).filter((group) => group.includes(flag));
  return !other && same.some((each) => words.some((word) => (each === '+' ? word[0] === '+' : isSpelling(word, each))));
}

/**
 * Whether a command is the one that a rule names: the same program, then the same subcommands, and its flags anywhere.
 * To restrict, a program of that name in any folder will do, as will a flag's synonym or its start, and a word after a flag may be
 * that flag's value.
 */
export function isCommand(
  named: readonly string[],
  [program = '', ...words]: readonly string[],
  restricts: boolean,
): boolean {
  const [wanted, ...rest] = named;
  if (program !== wanted && !(restricts && program.endsWith(`/${wanted}`))) return false;
  const has = (flag: string) =>
    words.some((word) => isSpelling(word, flag) || (restricts && isShortFor(word.replace(/=.*/s, ''), flag))) ||
    (restricts && hasSynonym(named, flag, words));
  if (!rest.filter(isFlag).every(has)) return false;
  const left = rest.filter((word) => !isFlag(word));
  for (const [index, word] of words.entries()) {
    if (left.length === 0) break;
    if (word === left[0]) left.shift();
    else if (!isFlag(word) && !(restricts && isFlag(words[index - 1] ?? ''))) return false;
  }
  return left.length === 0;
}
