/** `find`. Its tests are tried on the disk, so that what it then does is judged by the files that it may find. */
import { lstatSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { exists, isFolder } from '../../paths.ts';
import { list, type Reads, touch, write } from '../files.ts';
import type { Invocation, Program, Programs } from '../invocation.ts';
import { entriesOf, wildcard } from '../patterns.ts';
import { isKnown, Unreadable } from '../unknown.ts';

interface Entry {
  readonly path: string;
  /** As `find` prints it. */
  readonly shown: string;
  readonly type: string;
  readonly depth: number;
  isPruned?: boolean;
}

/** Visits what lies at and below a path, without following links. False if that is too much. */
function walk(call: Invocation, start: string, shown: string, visit: (entry: Entry) => void): boolean {
  const { allowance } = call.found;
  const todo: Entry[] = exists(start) ? [{ path: start, shown, type: isFolder(start) ? 'd' : 'f', depth: 0 }] : [];
  for (let entry = todo.pop(); entry && allowance.names >= 0; entry = todo.pop()) {
    visit(entry);
    for (const each of entry.type === 'd' && !entry.isPruned ? entriesOf(entry.path, allowance) : []) {
      const type = each.isDirectory() ? 'd' : each.isSymbolicLink() ? 'l' : 'f';
      const name = `${entry.shown.replace(/\/$/, '')}/${each.name}`;
      todo.push({ path: join(entry.path, each.name), shown: name, type, depth: entry.depth + 1 });
    }
  }
  return allowance.names >= 0;
}

export function filesBelow(call: Invocation, start: string, opens: Reads): string[] | undefined {
  const files: string[] = [];
  const isWhole = walk(call, start, start, (entry) => {
    entry.isPruned = basename(entry.path) === '.git';
    if (entry.type === 'f' && (entry.depth === 0 || opens(relative(start, entry.path), entry.path)))
      files.push(entry.path);
  });
  return isWhole ? files : undefined;
}

/** Undefined where it depends on more than names. `isSure` says that the tests before it certainly led here. */
type Test = (entry: Entry, isSure: boolean) => boolean | undefined;

interface Action {
  readonly words: readonly string[];
  readonly paths: string[];
}

const TAKES_VALUE =
  /^-([acmB](time|min|newer)|newer\w*|size|perm|user|group|[ug]id|links|inum|samefile|i?regex|regextype|i?lname|fstype|xtype|used|printf|context)$/;

class Expression {
  readonly actions: Action[] = [];
  readonly depths = { '-mindepth': 0, '-maxdepth': Number.POSITIVE_INFINITY };
  readonly test: Test;
  readonly #call: Invocation;
  readonly #words: readonly string[];
  #at = 0;

  constructor(call: Invocation, words: readonly string[]) {
    this.#call = call;
    this.#words = words;
    const test = this.#either();
    if (this.#at < words.length) throw new Unreadable();
    this.test = this.actions.length > 0 ? test : chain([test, this.#action(['-print'])], false);
  }

  #take(pattern: RegExp): boolean {
    const fits = pattern.test(this.#words[this.#at] ?? '');
    if (fits) this.#at++;
    return fits;
  }

  #either(): Test {
    const choices: Test[] = [];
    do {
      const all: Test[] = [];
      while (!/^(-o|-or|\))$/.test(this.#words[this.#at] ?? ')')) if (!this.#take(/^-a(nd)?$/)) all.push(this.#one());
      choices.push(chain(all, false));
    } while (this.#take(/^-or?$/));
    return chain(choices, true);
  }

  #action(words: readonly string[]): Test {
    const paths: string[] = [];
    this.actions.push({ words, paths });
    return ({ path, type }) => {
      // Only a folder that is empty can be deleted this way.
      if (words[0] !== '-delete' || type !== 'd') paths.push(path);
      return words[0]?.startsWith('-print') ? true : undefined;
    };
  }

  #one(): Test {
    const word = this.#words[this.#at++] ?? '';
    const value = () => this.#words[this.#at++] ?? '';
    if (word === '!' || word === '-not') {
      const test = this.#call.found.nested(() => this.#one());
      return (entry, isSure) => {
        const result = test(entry, isSure);
        return result === undefined ? undefined : !result;
      };
    }
    if (word === '(') {
      const test = this.#call.found.nested(() => this.#either());
      this.#at++;
      return test;
    }
    if (/^-i?(name|path|wholename)$/.test(word)) {
      const folded = (text: string) => (word[1] === 'i' ? text.toLowerCase() : text);
      const pattern = value();
      const isMatch = wildcard(folded(pattern));
      return ({ shown }) =>
        isKnown(pattern) ? isMatch(folded(/^-i?name/.test(word) ? basename(shown) : shown)) : undefined;
    }
    if (word === '-type') {
      const types = value();
      return ({ type }) => (/^[fdl,]+$/.test(types) ? types.includes(type) : undefined);
    }
    if (word === '-empty') {
      const { allowance } = this.#call.found;
      return ({ path, type }) =>
        type === 'd' ? entriesOf(path, allowance).length === 0 : exists(path) && lstatSync(path).size === 0;
    }
    if (word === '-mindepth' || word === '-maxdepth') {
      const depth = Number(value());
      if (!Number.isNaN(depth)) this.depths[word] = depth;
      return () => true;
    }
    if (word === '-prune') {
      return (entry, isSure) => {
        entry.isPruned ||= isSure && !this.#words.some((each) => /^-(depth|delete)$/.test(each));
        return true;
      };
    }
    if (/^-(exec|ok)(dir)?$/.test(word)) {
      const start = this.#at;
      while (
        !/^[;+]$/.test(this.#words[this.#at] ?? ';') ||
        (this.#words[this.#at] === '+' && this.#words[this.#at - 1] !== '{}')
      )
        this.#at++;
      return this.#action([word, ...this.#words.slice(start, this.#at++)]);
    }
    if (/^-(delete|print0?)$/.test(word)) return this.#action([word]);
    if (/^-f(print[0f]?|ls)$/.test(word)) write(this.#call, value());
    if (!isKnown(word) || word === ',' || word === '-files0-from') throw new Unreadable();
    if (word === '-fprintf' || TAKES_VALUE.test(word)) value();
    return () => undefined;
  }
}

/** Tests in a row, up to the first that gives `ends`. */
const chain =
  (tests: readonly Test[], ends: boolean): Test =>
  (entry, isSure) => {
    let result: boolean | undefined = !ends;
    for (const test of tests) {
      const next = test(entry, isSure && result !== undefined);
      if (next === ends) return ends;
      if (next === undefined) result = undefined;
    }
    return result;
  };

const find: Program = (call) => {
  const args = call.args.slice(
    Math.max(
      0,
      call.args.findIndex((word) => !/^-([HLPEX]|O\d)$/.test(word)),
    ),
  );
  const end = args.findIndex((word) => /^(-.|[(!]$)/.test(word));
  const named = end < 0 ? args : args.slice(0, end);
  const starts = named.length > 0 ? named : ['.'];
  const { actions, test, depths } = new Expression(call, args.slice(named.length));
  for (const word of starts) list(call, word, true);
  let isWhole: boolean | undefined;
  const search = () =>
    !call.args.some((word) => word === '-L' || word === '-follow') &&
    starts.every((word) => {
      const start = call.path(word);
      const visit = (entry: Entry) => {
        entry.isPruned = entry.depth >= depths['-maxdepth'];
        if (entry.depth >= depths['-mindepth']) test(entry, true);
      };
      return start !== undefined && call.workspace.isInside(start, 'read') && walk(call, start, word, visit);
    });
  let printed: string | undefined;
  for (const { words, paths } of actions) {
    const [action = '', ...command] = words;
    const among = () => {
      isWhole ??= search();
      return isWhole ? paths : undefined;
    };
    const found = call.found.unknowns.add({ source: '{}', among });
    if (action === '-delete') touch(call, found, 'delete');
    else if (action.startsWith('-print')) printed = found;
    else {
      const filled = command.map((word) => word.replaceAll('{}', found));
      call.run(filled, action.endsWith('dir') ? { cwd: undefined } : {});
    }
  }
  if (!call.has('delete')) call.does('compute');
  return actions.length === 1 && !args.includes('-printf') ? printed : undefined;
};

const fd: Program = (call) => {
  const at = call.args.findIndex((word) => /^(-x|-X|--exec|--exec-batch)$/.test(word));
  const values = '-e -t -E -d -S -j --extension --type --exclude --max-depth --size';
  const { operands } = call.with(at < 0 ? call.args : call.args.slice(0, at)).options({ values });
  for (const word of operands.slice(1)) list(call, word, true);
  const found = call.found.unknowns.add({ source: '{}' });
  if (at >= 0) call.run([...call.args.slice(at + 1).map((word) => word.replace(/\{[/.]*\}/g, found)), found]);
};

export const FIND: Programs = { 'find gfind': find, 'fd fdfind': fd };
