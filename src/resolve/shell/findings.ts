/** What has been found out about one command so far, and how much more work it may take. */
import type { ProgramStep } from '../../core/request/command.ts';
import type { Effect, Scope } from '../../core/request/resolver.ts';
import type { Workspace } from '../../core/request/workspace.ts';
import { digestOfText } from '../../util/json.ts';
import type { Allowance } from './patterns.ts';
import { Unknowns, Unreadable } from './unknown.ts';

const MAX_DEPTH = 100;
/** In characters of expanded words. */
const MAX_WORK = 8 * 1024 * 1024;
const MAX_NAMES = 200_000;
const MAX_GIT_CALLS = 100;
const MAX_WORD_LENGTH = 200;
const MAX_WORDS = 24;

const fingerprint = (text: string): string => `…${digestOfText(text).slice(-32)}`;

export class Findings {
  readonly scope: Scope;
  readonly workspace: Workspace;
  readonly effects: Effect[] = [];
  readonly steps: ProgramStep[] = [];
  readonly unknowns = new Unknowns();
  readonly allowance: Allowance = { names: MAX_NAMES };
  /** The files that earlier parts of the command write, with their text where it is known. */
  readonly written = new Map<string, string | undefined>();
  /** What they change, move or remove. */
  readonly changed = new Set<string>();
  /** The folders that they make. */
  readonly folders = new Set<string>();
  /** The branches that they delete, or move off their commits. */
  readonly droppedBranches = new Set<string>();
  /** Where the files that earlier parts move or link came from. The disk does not show it yet. */
  readonly origins: { readonly path: string; readonly origin: string; readonly isLink: boolean }[] = [];
  readonly #seen = new Set<string>();
  readonly #answers = new Map<string, string | undefined>();
  #work = 0;
  #depth = 0;

  constructor(scope: Scope) {
    this.scope = scope;
    this.workspace = scope.workspace;
  }

  spend(work: number): void {
    this.#work += work;
    if (this.#work > MAX_WORK) throw new Unreadable();
  }

  nested<Result>(read: () => Result): Result {
    if (++this.#depth > MAX_DEPTH) throw new Unreadable();
    const result = read();
    this.#depth--;
    return result;
  }

  /** A loop or a branch meets the same thing many times. */
  isNew(...key: readonly unknown[]): boolean {
    const { size } = this.#seen;
    return this.#seen.add(JSON.stringify(key)).size > size;
  }

  git(args: readonly string[], cwd: string): string | undefined {
    const key = [cwd, ...args].join('\0');
    if (!this.#answers.has(key)) {
      if (this.#answers.size >= MAX_GIT_CALLS) throw new Unreadable();
      this.#answers.set(key, this.workspace.git(args, cwd));
    }
    return this.#answers.get(key);
  }

  /** Words as a record keeps them: masked and short. Different commands stay different, and every flag stays. */
  shown(words: readonly string[]): string[] {
    const { mask } = this.workspace;
    const written = words.map((word) => this.unknowns.filled(word, ({ source }) => source));
    const masked = written.map((word, index) => {
      // A password is told by the flag before it, and that flag by its program.
      const before = written[index - 1] ?? '';
      const program = `${written[0]?.slice(-20)} ${index > 1 && written[1] === 'login' ? 'login ' : ''}`;
      const lead = index > 0 ? program + (/^-[\w-]{1,60}$/.test(before) ? `${before} ` : '') : '';
      const text = mask(lead + word);
      const alone = text.startsWith(lead) ? text.slice(lead.length) : mask(word);
      return alone.length > MAX_WORD_LENGTH
        ? alone.slice(0, MAX_WORD_LENGTH).toWellFormed() + fingerprint(alone)
        : alone;
    });
    if (masked.length <= MAX_WORDS) return masked;
    const rest = masked.slice(MAX_WORDS);
    const flags = new Set(rest.filter((word) => word.startsWith('-')).map((word) => word.replace(/=.*/s, '')));
    if (flags.size > MAX_WORD_LENGTH) throw new Unreadable();
    return [...masked.slice(0, MAX_WORDS), ...flags, fingerprint(rest.join('\0'))];
  }
}
