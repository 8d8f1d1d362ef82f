/** What bash makes of a word: braces, `~`, variables, substitutions, splitting and wildcards, in that order. */
import { tmpdir } from 'node:os';
import { dirname, join, relative, resolve } from 'node:path';
import type { HereDoc, ParameterExpansionPart, ParsedScript, SyntaxNode, Word, WordPart } from 'unbash';
import { forEachChild } from 'unbash';
import type { Findings } from './findings.ts';
import { expandBraces, glob, hasWildcard, unescaped, wildcard } from './patterns.ts';
import { isKnown, Unreadable } from './unknown.ts';
import type { World } from './world.ts';

/** More files than this are not named one by one. */
const MAX_MATCHES = 200;
const WORK_OF_A_FIELD = 50;
const MAX_TRIMMED_LENGTH = 1024;

/** Until its last step a word is a pattern. In it, these mark where it is split, and quotes with nothing in them. */
const SPLIT = '\uFDD0';
const EMPTY = '\uFDD1';

export const hasMarks = (text: string): boolean => /[\0\uFDD0\uFDD1]/.test(text);

/** Bash runs a substitution in a subscript whenever it takes the text for a number or for a variable's name. */
export const hidesCode = (text: string): boolean => /\w\[[^\]]{0,256}(\$\(|`)/.test(text);

const quoted = (text: string): string => EMPTY + text.replace(/[\\*?[\]{},~!^.-]/g, '\\$&');

export class Expander {
  readonly #found: Findings;
  readonly #world: World;
  readonly #substitute: (script: ParsedScript | undefined) => string | undefined;

  /** `substitute` reads a nested script, and gives what it prints if that is known. */
  constructor(found: Findings, world: World, substitute: (script: ParsedScript | undefined) => string | undefined) {
    this.#found = found;
    this.#world = world;
    this.#substitute = substitute;
  }

  /** The arguments that a word becomes. */
  fields(word: Word): string[] {
    const patterns = expandBraces(this.#pattern(word, true));
    for (const { length } of patterns) this.#found.spend(length + WORK_OF_A_FIELD);
    return patterns
      .flatMap((each) => this.#withHome(each).split(SPLIT))
      .filter((field) => field !== '')
      .flatMap((field) => this.#matches(field.replaceAll(EMPTY, '')));
  }

  /** A word where it is not split, as in an assignment. */
  text(word: Word): string {
    return unescaped(this.#withHome(this.#pattern(word, false)))
      .replaceAll(EMPTY, '')
      .replaceAll(SPLIT, ' ');
  }

  document({ body, delimiter, operator }: HereDoc): string {
    const plain = delimiter?.quoted ? body.text : body.text.replace(/\\([$`\\])|\\\n/g, '$1');
    const text = body.parts?.map((part) => this.#value(part).replaceAll(SPLIT, ' ')).join('') ?? plain;
    return operator === '<<-' ? text.replace(/^\t+/gm, '') : text;
  }

  /** Reads the scripts within something whose value does not matter. */
  scan(node: SyntaxNode): void {
    this.#found.nested(() => {
      if (node.type === 'CommandExpansion' || node.type === 'ProcessSubstitution') this.#substitute(node.script);
      else if (node.type === 'ArithmeticCommandExpansion') this.#substitute(node.script);
      else if (node.type === 'SingleQuoted' && hidesCode(node.value)) throw new Unreadable();
      else forEachChild(node, (child) => this.scan(child));
    });
  }

  #unknown(source: string, like?: string): string {
    return this.#found.unknowns.add({ source, ...(like && { like }) });
  }

  #pattern({ parts, text }: Pick<Word, 'parts' | 'text'>, splits: boolean): string {
    const pattern = parts?.map((part) => this.#part(part, splits)).join('') ?? text.replace(/\\(.)/gs, joined);
    this.#found.spend(pattern.length);
    return pattern;
  }

  #part(part: WordPart, splits: boolean): string {
    switch (part.type) {
      case 'Literal':
        return this.#pattern({ text: part.text }, splits);
      case 'Glob':
        return part.parts ? `[${this.#pattern(part, splits)}]` : part.text;
      case 'BraceExpansion':
        return part.parts ? `{${this.#pattern(part, splits)}}` : part.text;
      case 'SingleQuoted':
        return quoted(part.value);
      case 'AnsiCQuoted':
        return hasMarks(part.value) ? this.#unknown(part.text) : quoted(part.value);
      case 'DoubleQuoted':
      case 'LocaleString': {
        const value = part.parts.map((child) => this.#value(child)).join('');
        return value === '' && part.text.includes('@') ? '' : value.split(SPLIT).map(quoted).join(SPLIT);
      }
      default: {
        const value = this.#value(part);
        if (!splits) return quoted(value);
        if (this.#world.variables.has('IFS')) return this.#unknown(part.text);
        return value.replace(/[\\{},~]/g, '\\$&').replace(/[ \t\n]+/g, SPLIT);
      }
    }
  }

  #value(part: WordPart): string {
    switch (part.type) {
      case 'Literal':
        return part.value;
      case 'SimpleExpansion':
        return this.#variable(part.text.slice(1)) ?? this.#unknown(part.text);
      case 'ParameterExpansion':
        return this.#parameter(part) ?? this.#unknown(part.text);
      case 'CommandExpansion':
        return withoutLastLines(this.#substitute(part.script)) ?? this.#unknown(part.text);
      case 'ProcessSubstitution':
        this.scan(part);
        return this.#unknown(part.text, '/dev/fd/63');
      default:
        this.scan(part);
        return this.#unknown(part.text, part.type === 'ArithmeticExpansion' ? '0' : undefined);
    }
  }

  #variable(name: string): string | undefined {
    const { variables, cwd } = this.#world;
    const value = variables.get(name === '*' ? '@' : name);
    if (value) return name === '@' || name === '*' ? value.join(SPLIT) : (value[0] ?? '');
    if (/^[1-9]$/.test(name) && variables.has('@')) return variables.get('@')?.[Number(name) - 1] ?? '';
    if (/^([$?#]|RANDOM|BASHPID|PPID|E?UID|SECONDS)$/.test(name)) return this.#unknown(`$${name}`, '0');
    if (name === 'TMPDIR') return this.#unknown('$TMPDIR', tmpdir());
    if (name === 'USER') return this.#unknown('$USER', process.env.USER);
    return name === 'HOME' ? this.#found.workspace.home : name === 'PWD' ? cwd : undefined;
  }

  #parameter(part: ParameterExpansionPart): string | undefined {
    const { parameter, prefix, index, operation } = part;
    const isPlain = !prefix && !index;
    const value = isPlain ? this.#variable(parameter) : undefined;
    if (isPlain && !operation) return value;
    if (!prefix && !operation && index?.text === '@') return this.#world.variables.get(parameter)?.join(SPLIT);
    if (value !== undefined && operation?.type === 'Default' && /[-?]/.test(operation.operator)) {
      const otherwise = this.text(operation.operand);
      if (value !== '') return value;
      return operation.operator === ':-' ? otherwise : undefined;
    }
    if (value !== undefined && operation?.type === 'Remove') {
      const pattern = this.#pattern(operation.operand, false).replaceAll(EMPTY, '');
      const isShort = value.length + pattern.length <= MAX_TRIMMED_LENGTH;
      this.#found.spend(isShort ? value.length ** 2 : 0);
      return isShort && isKnown(value + pattern) ? trimmed(value, operation.operator, pattern) : undefined;
    }
    if (value !== undefined && operation?.type === 'Replace') {
      const pattern = this.#pattern(operation.pattern, false).replaceAll(EMPTY, '');
      const [from, to] = [unescaped(pattern), this.text(operation.replacement)];
      if (!/^\/+$/.test(operation.operator) || hasWildcard(pattern) || !isKnown(value + from) || to.includes('&'))
        return undefined;
      this.#found.spend(value.length * to.length);
      return from === '' ? value : value[operation.operator === '/' ? 'replace' : 'replaceAll'](from, () => to);
    }
    // This one runs the substitutions in a variable's value.
    if (operation?.type === 'Transform' && operation.operand.text === 'P') throw new Unreadable();
    this.scan(part);
    return undefined;
  }

  #withHome(pattern: string): string {
    const [start, name] = /^~([\w.+-]*)(?=\/|$)/.exec(pattern) ?? [];
    if (!start) return pattern;
    const { home } = this.#found.workspace;
    const named = { '': 'HOME', '+': 'PWD', '-': 'OLDPWD' }[name as string];
    const folder = named ? this.#variable(named) : this.#unknown(start, join(dirname(home), name as string));
    return quoted(folder ?? this.#unknown(start)) + pattern.slice(start.length);
  }

  #matches(pattern: string): string[] {
    const { cwd, variables } = this.#world;
    const text = unescaped(pattern);
    this.#found.spend(WORK_OF_A_FIELD);
    if (!hasWildcard(pattern) || !isKnown(pattern)) return [text];
    const from = pattern.startsWith('/') ? '/' : cwd;
    const withDots = variables.has('BASHOPTS') || variables.has('GLOBIGNORE');
    const paths = from === undefined ? undefined : glob(pattern, from, withDots, this.#found.allowance);
    // The disk does not yet show what earlier parts of the command move here.
    const isMatch = wildcard(pattern.replace(/^(\\?\.\/)+/, ''));
    for (const { path } of this.#found.origins) {
      const shown = from === '/' ? path : relative(from ?? '/', path);
      if (isMatch(shown) && !paths?.includes(shown)) paths?.push(shown);
    }
    if (paths && paths.length <= MAX_MATCHES) return paths.length > 0 ? paths : [text];
    return [this.#found.unknowns.add({ source: text, among: () => paths?.map((path) => resolve(from ?? '', path)) })];
  }
}

/** A backslash before a line's end joins two lines. */
const joined = (pair: string, character: string): string => (character === '\n' ? '' : pair);

function withoutLastLines(text: string | undefined): string | undefined {
  let end = text?.length ?? 0;
  while (text?.[end - 1] === '\n') end--;
  return text?.slice(0, end);
}

/** `${value#pattern}` and its three relatives. */
function trimmed(value: string, operator: string, pattern: string): string {
  const isMatch = wildcard(pattern);
  const lengths = Array.from({ length: value.length + 1 }, (_, length) => length);
  for (const length of operator.length === 2 ? lengths.reverse() : lengths) {
    const cut = operator[0] === '#' ? length : value.length - length;
    const [head, tail] = [value.slice(0, cut), value.slice(cut)];
    if (isMatch(operator[0] === '#' ? head : tail)) return operator[0] === '#' ? tail : head;
  }
  return value;
}
