/** Braces and wildcards, as a shell and the programs that copy it read them. A backslash quotes the next character. */
import { readdirSync } from 'node:fs';
import { exists, isFolder } from '../paths.ts';
import { Unreadable } from './unknown.ts';

const MAX_ALTERNATIVES = 10_000;
/** To open a folder takes as long as to read this many names. */
const NAMES_OF_A_FOLDER = 5;
const MAX_BRACES = 64;
const MAX_CHARACTERS = 1024 * 1024;

export const unescaped = (pattern: string): string => pattern.replace(/\\(.)/gs, '$1');

export const hasWildcard = (pattern: string): boolean => /[*?]|\[[^[]*\]/.test(pattern.replace(/\\./gs, '_'));

function sequence(body: string): string[] | undefined {
  const [, from, to, by = '1'] = /^(-?\d+|[a-z])\.\.(-?\d+|[a-z])(?:\.\.(-?\d+))?$/i.exec(body) ?? [];
  if (!from || !to || /\d/.test(from) !== /\d/.test(to)) return undefined;
  const isNumber = /\d/.test(from);
  const [first, last] = isNumber ? [Number(from), Number(to)] : [from.charCodeAt(0), to.charCodeAt(0)];
  const step = (Math.abs(Number(by)) || 1) * (last < first ? -1 : 1);
  const length = Math.floor((last - first) / step) + 1;
  if (!(length <= MAX_ALTERNATIVES)) throw new Unreadable();
  const width = [from, to].some((end) => /^-?0\d/.test(end)) ? Math.max(from.length, to.length) : 0;
  const padded = (n: number) => (n < 0 ? `-${String(-n).padStart(width - 1, '0')}` : String(n).padStart(width, '0'));
  return Array.from({ length }, (_, index) => (isNumber ? padded : String.fromCharCode)(first + index * step));
}

/** The outermost of the first braces that expand. */
function firstBraces(text: string): { start: number; end: number; choices: string[] } | undefined {
  const open: number[][] = [];
  let first: ReturnType<typeof firstBraces>;
  for (const { 0: token, index } of text.matchAll(/\\.|[{},]/gs)) {
    if (token === '{' && open.push([index]) > MAX_BRACES) throw new Unreadable();
    if (token === ',') open.at(-1)?.push(index);
    const cuts = token === '}' ? open.pop() : undefined;
    const start = cuts?.[0];
    if (!cuts || start === undefined || (first && first.start < start)) continue;
    const parts = cuts.map((cut, nth) => text.slice(cut + 1, cuts[nth + 1] ?? index));
    const choices = parts.length > 1 ? parts : sequence(parts[0] as string);
    if (choices) first = { start, end: index + 1, choices };
  }
  return first;
}

export function expandBraces(pattern: string): string[] {
  if (!pattern.includes('{')) return [pattern];
  const done: string[] = [];
  const todo = [pattern];
  let characters = 0;
  for (let text = todo.pop(); text !== undefined; text = todo.pop()) {
    const braces = firstBraces(text);
    if (!braces) done.push(text);
    for (const choice of braces?.choices.reverse() ?? []) {
      const next = text.slice(0, braces?.start) + choice + text.slice(braces?.end);
      characters += next.length;
      if (todo.push(next) + done.length > MAX_ALTERNATIVES || characters > MAX_CHARACTERS) throw new Unreadable();
    }
  }
  return done;
}

const CLASSES: Record<string, RegExp> = {
  alpha: /\p{L}/u,
  digit: /\d/,
  alnum: /[\p{L}\d]/u,
  upper: /\p{Lu}/u,
  lower: /\p{Ll}/u,
  space: /\s/,
  xdigit: /[\da-f]/i,
};

function fits(token: string, character: string): boolean {
  if (token[0] !== '[' || token.length === 1) return token === '?' || unescaped(token) === character;
  const isNegated = /^\[[!^]/.test(token);
  const members = token.slice(isNegated ? 2 : 1, -1).matchAll(/\[:(\w+):\]|\\?(.)(?:-\\?(.))?/gsu);
  const isMember = [...members].some(([, name, from = '', to = from]) =>
    name ? (CLASSES[name] ?? /[^\p{L}\d]/u).test(character) : from <= character && character <= to,
  );
  return isMember !== isNegated;
}

/** Whether items fit a pattern in which some tokens stand for any run of them. Only the last such token is ever retried. */
function fitsAll<Token>(
  tokens: readonly Token[],
  items: readonly string[],
  any: Token,
  isMatch: (token: Token, item: string) => boolean,
): boolean {
  let [token, item, star, resume] = [0, 0, -1, 0];
  while (item < items.length) {
    if (tokens[token] === any) [star, resume] = [token++, item];
    else if (token < tokens.length && isMatch(tokens[token] as Token, items[item] as string))
      [token, item] = [token + 1, item + 1];
    else if (star < 0) return false;
    else [token, item] = [star + 1, ++resume];
  }
  return tokens.slice(token).every((each) => each === any);
}

/** A `*` also stands for slashes and leading dots. */
export function wildcard(pattern: string): (text: string) => boolean {
  const tokens = pattern.match(/\[[!^]?(?:\[:\w+:\]|\\.|.)(?:\[:\w+:\]|\\.|[^\]\\]){0,256}\]|\\.|./gsu) ?? [];
  return (text) => fitsAll(tokens, [...text], '*', fits);
}

/** As in `.gitignore`: a pattern without a slash is a name at any depth, and one that fits a folder fits all in it. */
export function fitsPath(pattern: string, path: string): boolean {
  return expandBraces(pattern).some((each) => {
    const names = each.split('/').filter((name) => name !== '' && name !== '.');
    const tokens = [...(/\/./.test(each) ? [] : ['**']), ...names, '**'];
    return fitsAll(tokens, path.split('/'), '**', (token, name) => wildcard(token)(name));
  });
}

/** How many more names one command may have read from the disk. */
export interface Allowance {
  names: number;
}

export function entriesOf(folder: string, allowance: Allowance) {
  try {
    const entries = allowance.names < 0 ? [] : readdirSync(folder, { withFileTypes: true });
    allowance.names -= entries.length + NAMES_OF_A_FOLDER;
    return entries;
  } catch {
    return [];
  }
}

/** The paths that fit, or undefined if there are too many to look at. `**` goes to any depth, as it does in zsh. */
export function glob(pattern: string, cwd: string, withDots: boolean, allowance: Allowance): string[] | undefined {
  const at = (path: string) => (pattern.startsWith('/') ? path : `${cwd}/${path}`);
  const segments = pattern.split('/');
  let paths = [''];
  for (const [index, segment] of segments.entries()) {
    const end = index < segments.length - 1 ? '/' : '';
    const isShown = (name: string) => withDots || !name.startsWith('.') || /^\\?\./.test(segment);
    if (segment === '**' && end) {
      for (const path of paths) {
        for (const entry of entriesOf(at(path), allowance)) {
          if (entry.isDirectory() && isShown(entry.name)) paths.push(`${path}${entry.name}/`);
        }
      }
    } else if (hasWildcard(segment)) {
      const isMatch = wildcard(segment);
      paths = paths.flatMap((path) =>
        entriesOf(at(path), allowance)
          .filter(({ name }) => isShown(name) && isMatch(name) && (!end || isFolder(at(path + name))))
          .map(({ name }) => path + name + end),
      );
    } else if (segment !== '' || !segments.slice(0, index).some(hasWildcard))
      paths = paths.map((path) => path + unescaped(segment) + end);
    if (allowance.names < 0) return undefined;
  }
  return paths.filter((path) => path !== '' && exists(at(path))).sort();
}
