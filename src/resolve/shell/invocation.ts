/** One start of one program. What is known of the program tells this what it does. */
import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path';
import type { Resource } from '../../core/grants/resource.ts';
import type { Verb } from '../../core/grants/verbs.ts';
import { type Credential, commandResource, credentialResource } from '../../core/request/command.ts';
import type { Effect, Trait } from '../../core/request/resolver.ts';
import type { Workspace } from '../../core/request/workspace.ts';
import { realPath } from '../paths.ts';
import type { Findings } from './findings.ts';
import { Options, Spellings, type Syntax } from './options.ts';
import { isKnown } from './unknown.ts';

export interface Input {
  readonly from: 'document' | 'pipe' | 'file';
  /** The text, or for a file its name. */
  readonly text: string;
}

export interface Start {
  readonly words: readonly string[];
  readonly cwd: string | undefined;
  /** The variables that the command has set. */
  readonly variables: ReadonlyMap<string, readonly string[]>;
  readonly input?: Input | undefined;
  /** What runs under this name may be the project's own program, or is not started through PATH. */
  readonly isIndirect?: boolean | undefined;
  /** It may be any code, whatever its name. */
  readonly isCode?: boolean | undefined;
}

/** How a program starts others. Each gives what the other prints, if that is known. */
export interface Shell {
  start(start: Start): string | undefined;
  script(text: string, start: Start): string | undefined;
}

/** Reports a program's effects, and gives what it prints if that is known. */
export type Program = (call: Invocation) => unknown;

/** Each key is a list of names. */
export type Programs = Readonly<Record<string, Program>>;

/** The user's own settings say where these lead, and the sandbox decides on that host. */
const KNOWS_ITS_HOST: readonly (Credential | undefined)[] = ['npm', 'pypi', 'docker'];

/** These change only how output looks. Any other variable might send a credential elsewhere. */
const COSMETIC =
  /^(CI|TERM|TZ|LANG|LC_\w+|(NO|FORCE)_COLOR|COLUMNS|GIT_TERMINAL_PROMPT|(\w+_)?PAGER|GH_PROMPT_DISABLED)$/;
const OF_PROGRAMS =
  /^(GIT|GH|GITHUB|SSH|AWS|CLOUDSDK|AZURE|DOCKER|HELM|CURL|SSL|XDG|NPM|MYSQL|LD|DYLD)_|^(PG|KUBE|HOME$)|_PROXY$/i;

/** One start of one program, within a command. */
export class Invocation {
  readonly found: Findings;
  readonly start: Start;
  readonly args: readonly string[];
  readonly spellings: Spellings;
  readonly #shell: Shell;
  /** Shared with the views of this call that `with` makes. */
  readonly #state: { readonly first: Start; shown?: string[]; verbs: Set<Verb>; hasStarted?: boolean };

  constructor(found: Findings, shell: Shell, start: Start, whole?: Invocation, args = start.words.slice(1)) {
    this.found = found;
    this.#shell = shell;
    this.start = start;
    this.args = args;
    this.spellings = whole?.spellings ?? new Spellings();
    this.#state = whole ? whole.#state : { first: start, verbs: new Set() };
  }

  get workspace(): Workspace {
    return this.found.workspace;
  }

  get name(): string {
    return basename(this.start.words[0] ?? '');
  }

  get cwd(): string | undefined {
    return this.start.cwd;
  }

  /** What it reads from a pipe or a here-document. */
  get text(): string | undefined {
    return this.start.input?.from === 'file' ? undefined : this.start.input?.text;
  }

  get command(): string[] {
    this.#state.shown ??= this.found.shown(this.#state.first.words);
    return this.#state.shown;
  }

  /** Whether it has an effect with this verb, or with none given, whether anything at all was said of it. */
  has(verb?: Verb): boolean {
    return verb ? this.#state.verbs.has(verb) : this.#state.verbs.size > 0 || this.#state.hasStarted === true;
  }

  options(syntax?: Syntax): Options {
    return new Options(this.args, this.spellings, syntax);
  }

  /** The same call with the arguments that are left, in the folder that its flags lead to. */
  with(args: readonly string[], folders: readonly string[] = []): Invocation {
    let call = new Invocation(this.found, this.#shell, this.start, this, [...args]);
    for (const folder of folders) {
      call = new Invocation(this.found, this.#shell, { ...this.start, cwd: call.path(folder) }, this, [...args]);
    }
    return call;
  }

  /** Where a word leads, or one that is like it. Undefined if that cannot be told. */
  path(word: string): string | undefined {
    const { unknowns } = this.found;
    if (unknowns.in(word).some(({ like }) => like === undefined)) return undefined;
    const text = unknowns.filled(word, ({ like = '' }) => like);
    const from = isAbsolute(text) ? '' : this.cwd;
    if (from === undefined) return undefined;
    if (!text.split('/').includes('..')) return resolve(from, text);
    try {
      // The system follows a link before the `..` that comes after it.
      return join(realPath(dirname(`${from}/${text}`)), basename(text));
    } catch {
      return undefined;
    }
  }

  git(...args: string[]): string | undefined {
    return this.cwd !== undefined && args.every(isKnown) ? this.found.git(args, this.cwd) : undefined;
  }

  add(effect: Effect): void {
    for (const verb of effect.verbs) this.#state.verbs.add(verb);
    const { command } = this;
    if (this.found.isNew(effect.verbs, effect.resources, effect.traits, command)) {
      this.found.effects.push({ ...effect, command });
    }
  }

  on(resource: Resource, verb: Verb, ...traits: Trait[]): void {
    this.add({ verbs: [verb], resources: [resource], traits });
  }

  /** An effect on nothing that has a name but the command itself. */
  does(verb: Verb, ...traits: Trait[]): void {
    this.on(commandResource(this.command), verb, ...traits);
  }

  unreadable(): void {
    this.does('execute', 'unreadable');
  }

  forbid(why: string): void {
    this.on({ ...commandResource(this.command), forbidden: why }, 'execute');
  }

  /** It runs code that cannot be seen into. The words are what an approval stands for. */
  code(identity: readonly string[] = this.#state.first.words): void {
    const { cwd, workspace } = this;
    const isOutside = cwd !== undefined && !workspace.isInside(realPath(cwd), 'read');
    const place = cwd === undefined ? 'an unknown folder' : relative(workspace.root, realPath(cwd));
    const resource = commandResource(this.found.shown(place ? [...identity, `in ${place}`] : identity));
    // No approval can stand for code whose name or place differs each time.
    const isVague = !workspace.isConfined && (cwd === undefined || !identity.every(isKnown));
    this.on(resource, 'execute', ...(isOutside ? ['outside' as const] : isVague ? ['unreadable' as const] : []));
  }

  /** It needs these hosts, and perhaps a credential, and runs none of the project's code. */
  step(verb: Verb, hosts: readonly string[], credential?: Credential): void {
    const { words, cwd, input, variables, isIndirect, isCode } = this.#state.first;
    const isRedirected = [...variables.keys()].some((name) => !COSMETIC.test(name) && OF_PROGRAMS.test(name));
    if (isIndirect || isCode || isRedirected || this.has('execute') || cwd === undefined) return;
    if ((hosts.length === 0 && !KNOWS_ITS_HOST.includes(credential)) || ![...words, ...hosts].every(isKnown)) return;
    if (credential) this.on(credentialResource(credential), verb, 'outside');
    const given = input && (input.from === 'document' && isKnown(input.text) ? input.text : true);
    const step = { words, cwd, hosts: [...new Set(hosts)], credential, input: given } as const;
    if (this.found.isNew(step)) this.found.steps.push(step);
  }

  /** It starts another program. */
  run(words: readonly string[], changes: Partial<Start> = {}): string | undefined {
    if (words.length === 0) return undefined;
    this.#state.hasStarted = true;
    return this.#shell.start({ ...this.start, words, ...changes });
  }

  /** It gives a text to a shell, with these as `$1` and so on. */
  script(text: string, args: readonly string[] = [], changes: Partial<Start> = {}): string | undefined {
    this.#state.hasStarted = true;
    return this.#shell.script(text, { ...this.start, words: args, ...changes });
  }
}
