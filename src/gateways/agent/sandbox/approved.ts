/**
 * Lets an allowed call do what was allowed, and no more. The agent's sandbox is never widened: what needs a host, a
 * credential or a closed path runs once, in a second sandbox that has only that.
 */
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { basename, delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { quoteWord, type Step } from '../../../core/request/command.ts';
import type { ToolRequest } from '../../../core/request/request.ts';
import { onlyReads } from '../../../resolve/file.ts';
import { isFolder, isWithin, pathOfSegments } from '../../../resolve/paths.ts';
import type { Places } from '../../../resolve/workspace/places.ts';
import { findProgram, gitSettings, INERT_SETTINGS, systemPath } from '../../../util/git.ts';
import { HOUR_MS } from '../../../util/time.ts';
import type { Peer } from '../channel.ts';
import type { Run } from '../relay.ts';
import { CleanGit, loginSettings } from './clean-git.ts';
import { KEEPING } from './credentials.ts';
import { MAX_RESULT_BYTES } from './files.ts';
import type { Setting } from './git-settings.ts';
import { harmlessVariables } from './home.ts';
import { existing, isHidden, isWritable, type Mounts, showing } from './mounts.ts';
import { addressOf } from './network.ts';
import { type Repository, repositoryAt } from './repository.ts';
import { type Plan, script, startSandbox } from './start.ts';

const MAX_WAITING = 256;

/** A path that a call needs, and that the sandbox keeps from it. */
export interface ClosedPath {
  readonly path: string;
  readonly writes: boolean;
}

export function closedPaths({ items }: ToolRequest, mounts: Mounts): ClosedPath[] {
  return items
    .flatMap(({ effects }) => effects)
    .flatMap(({ verbs, resources, traits }) => {
      const writes = !onlyReads(verbs) && !verbs.includes('execute');
      const paths = resources.flatMap(({ segments }) => (segments[0] === 'file:' ? pathOfSegments(segments) : []));
      // A file that is hidden in the project stays so: a call that names it was denied, and a listing needs nothing of it.
      const isClosed = (path: string) =>
        writes
          ? !isWritable(mounts, path) && !path.startsWith('/dev/')
          : isHidden(mounts, path) && (traits?.includes('outside') || verbs.includes('read'));
      return paths.filter(isClosed).map((path) => ({ path, writes }));
    });
}

interface Waiting {
  /** The client's id of the call. */
  readonly id: string;
  readonly grant: string;
  readonly step: Step;
  readonly paths: readonly ClosedPath[];
  readonly git: CleanGit | undefined;
  readonly untilMs: number;
}

export interface ApprovedTerms {
  /** Those of the agent's sandbox, without its home folder. */
  readonly mounts: Mounts;
  readonly places: Places;
  readonly repository: Repository | undefined;
  readonly bin: string;
  readonly run: Run;
  /** The secrets in a folder that is opened. Undefined if it is too large to search. */
  secretsIn(folder: string): readonly string[] | undefined;
  isInForce(grant: string): Promise<boolean>;
  /** Decides on a host that was not shown. */
  mayConnect(host: string, port: number): Promise<boolean>;
}

export class Approved {
  readonly #terms: ApprovedTerms;
  readonly #logins: readonly Setting[];
  /** The user's programs, without any that the agent could have written. */
  readonly #path: string[];
  #waiting: Waiting[] = [];

  constructor(terms: ApprovedTerms) {
    this.#terms = terms;
    this.#logins = terms.repository ? loginSettings(terms.repository) : [];
    this.#path = existing(systemPath()).filter((folder) => !isWritable(terms.mounts, folder));
  }

  /** From now on, the first start of each of these programs with these very words is the approved one. */
  expect(steps: readonly Step[], paths: readonly ClosedPath[], { id, grant }: { id: string; grant: string }): void {
    const { bin, run, repository, mounts } = this.#terms;
    for (const step of steps.slice(0, MAX_WAITING)) {
      const name = step.words[0] as string;
      const program = name === basename(name) && findProgram(name, this.#path);
      if (!program) continue;
      const found = usesGit(step) ? repositoryAt(folderOf(step)) : undefined;
      // A `.git` that the agent wrote may lead to any repository of the user's.
      const own = found && isWritable(mounts, found.common) ? found : undefined;
      const git = own && new CleanGit(own, own.common === repository?.common ? this.#logins : []);
      this.#waiting.push({ id, grant, step, paths, git, untilMs: Date.now() + HOUR_MS });
      // A shell remembers where it found a program, so the stand-in stays, and steps aside when nothing waits.
      const standIn = [process.execPath, script('shim'), String(run.port), run.token, program].map(quoteWord).join(' ');
      const text = `#!/bin/sh\n[ -e ${quoteWord(this.#flagOf(name))} ] && exec ${standIn} "$@"\nexec ${quoteWord(program)} "$@"\n`;
      if (!existsSync(join(bin, name))) writeFileSync(join(bin, name), text, { mode: 0o700 });
      writeFileSync(this.#flagOf(name), '');
    }
    for (const old of this.#waiting.slice(0, -MAX_WAITING)) this.#drop(old);
  }

  #flagOf(name: string): string {
    return join(this.#terms.bin, `.${name}.waits`);
  }

  #take(waiting: Waiting): void {
    this.#waiting = this.#waiting.filter((each) => each !== waiting);
    const name = waiting.step.words[0] as string;
    if (!this.#waiting.some(({ step }) => step.words[0] === name)) rmSync(this.#flagOf(name), { force: true });
  }

  #drop(waiting: Waiting): void {
    this.#take(waiting);
    if (waiting.git) rmSync(waiting.git.folder, { recursive: true, force: true });
  }

  /** A call has ended. A client reports a command that it left in the background at once, so its steps get a moment more. */
  forget(id: string): void {
    const ended = this.#waiting.filter((each) => each.id === id);
    if (ended.length > 0)
      setTimeout(() => void ended.map((each) => this.#waiting.includes(each) && this.#drop(each)), 5000).unref();
  }

  /** Runs a program for its stand-in, if it is one that waits. Its environment and its program are the user's, not the agent's. */
  async runStep(words: readonly string[], cwd: string, peer: Peer): Promise<void> {
    const waiting = this.#waiting.find(
      ({ step, untilMs }) => step.cwd === cwd && isDeepStrictEqual(step.words, words) && Date.now() < untilMs,
    );
    if (!waiting) return peer.exit(null);
    this.#take(waiting);
    try {
      if (!(await this.#terms.isInForce(waiting.grant)))
        return peer.exit(126, { err: 'procura: the grant has ended, so the approved command did not run.\n' });
      const { input } = waiting.step;
      const {
        process: child,
        ended,
        kill,
      } = startSandbox({ ...this.#planOf(waiting), stdio: [input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe'] });
      child.stdin?.on('error', () => {});
      if (input === true && child.stdin) {
        peer.send({ reads: true });
        peer.socket.pipe(child.stdin);
      } else {
        child.stdin?.end(input);
        peer.socket.on('end', kill).resume();
      }
      peer.socket.on('close', kill);
      for (const [stream, as] of [
        [child.stdout, 'out'],
        [child.stderr, 'err'],
      ] as const)
        if (stream) peer.carry(stream, as);
      const [code] = await Promise.all([
        ended,
        new Promise((resolve) => child.stdout?.on('close', resolve)),
        new Promise((resolve) => child.stderr?.on('close', resolve)),
      ]);
      waiting.git?.keepChanges();
      peer.exit(code);
    } finally {
      this.#drop(waiting);
    }
  }

  #planOf({ step, paths, git }: Waiting): Omit<Plan, 'stdio'> {
    const { home } = this.#terms.places;
    const keeping = step.credential && KEEPING[step.credential];
    const variables = Object.fromEntries(
      Object.entries(process.env).filter(([name]) => keeping?.variables.test(name)),
    ) as Record<string, string>;
    const named = Object.values(variables)
      .flatMap((value) => value.replace(/^unix:(path=|\/\/)/, '').split(delimiter))
      .filter(isAbsolute);
    const files = existing([...(keeping?.files ?? []).map((path) => join(home, path)), ...named]);
    const written = existing((keeping?.written ?? []).map((path) => join(home, path)));
    const opened = this.#opened(paths, true);
    const mounts = showing(
      { ...opened, writable: [...opened.writable, ...written, ...(git ? [git.folder] : [])] },
      files,
    );
    // Where the agent could write a repository's settings, git gets either the clean view or none.
    const repository = git?.env ?? (step.words[1] === 'clone' ? {} : { GIT_DIR: '/dev/null' });
    const isShown = (address: string) =>
      step.hosts.some((each) => {
        const shown = addressOf(each.slice(0, each.lastIndexOf(':')), each.slice(each.lastIndexOf(':') + 1));
        return shown.startsWith('*.') ? address.endsWith(shown.slice(1)) : address === shown;
      });
    return {
      words: step.words,
      cwd: step.cwd,
      env: { ...this.#environment(), ...variables, ...repository, GIT_ALLOW_PROTOCOL: 'https:http:ssh:git:file' },
      mounts,
      ports: step.hosts
        .flatMap(
          (each) =>
            /^localhost:(\d+)$/.exec(
              addressOf(each.slice(0, each.lastIndexOf(':')), each.slice(each.lastIndexOf(':') + 1)),
            )?.[1] ?? [],
        )
        .map(Number),
      usesSockets: keeping?.usesSockets,
      mayConnect: (host, port) => isShown(addressOf(host, port)) || this.#terms.mayConnect(host, port),
    };
  }

  #environment(): Record<string, string> {
    return {
      ...harmlessVariables(),
      ...gitSettings(INERT_SETTINGS),
      HOME: this.#terms.places.home,
      PATH: this.#path.join(delimiter),
      GIT_TERMINAL_PROMPT: '0',
      GIT_EDITOR: 'true',
      npm_config_ignore_scripts: 'true',
      npm_config_git: 'false',
      YARN_IGNORE_PATH: '1',
      PYTHONSAFEPATH: '1',
    };
  }

  /** The agent's mounts with some paths open. A program that makes, removes or replaces a file needs the folder around it. */
  #opened(paths: readonly ClosedPath[], withFolders: boolean): Mounts {
    const { mounts, secretsIn } = this.#terms;
    const written = paths.filter(({ writes }) => writes).map(({ path }) => path);
    const around = (path: string): string => (existsSync(dirname(path)) ? dirname(path) : around(dirname(path)));
    const writable = existing(withFolders ? written.map(around) : written).filter((path) => !isWritable(mounts, path));
    const read = existing(paths.map(({ path }) => path));
    const secrets = read.filter(isFolder).flatMap((folder) => secretsIn(folder) ?? [folder]);
    const isOpened = (path: string) => written.some((each) => isWithin(path, each) || isWithin(each, path));
    const fixed = mounts.fixed.filter((path) => !isOpened(path));
    // A hidden folder that is opened whole would otherwise stay hidden under its own name.
    const hidden = [...mounts.hidden.filter((path) => !writable.includes(path) && !read.includes(path)), ...secrets];
    return showing(
      {
        ...mounts,
        hidden,
        fixed,
        shown: mounts.shown.filter((path) => !isOpened(path)),
        writable: [...mounts.writable, ...writable],
      },
      read,
    );
  }

  /** Runs a whole command that needs closed paths, with no credential and no network. Returns what it printed. */
  async runCommand({ args, items }: ToolRequest, paths: readonly ClosedPath[], withinMs: number): Promise<string> {
    const effects = items.flatMap((item) => item.effects);
    // Code gets the very files that were shown, and none of those that the sandbox guards.
    const hasCode = effects.some(({ verbs, traits }) => verbs.includes('execute') || traits?.includes('unreadable'));
    const usable = hasCode
      ? paths.filter(
          ({ path }) => !this.#terms.mounts.fixed.some((each) => isWithin(each, path) || isWithin(path, each)),
        )
      : paths;
    const withFolders = !hasCode && !effects.some(({ command }) => command?.[0] === 'git');
    for (const { path, writes } of withFolders ? [] : usable)
      if (writes && !existsSync(path) && existsSync(dirname(path))) writeFileSync(path, '', { flag: 'wx' });
    const {
      process: child,
      ended,
      kill,
    } = startSandbox({
      words: ['bash', '-c', String(args.command)],
      cwd: String(args.cwd ?? this.#terms.places.root),
      env: this.#environment(),
      mounts: this.#opened(usable, withFolders),
      ports: [],
      stdio: ['ignore', 'pipe', 'pipe'],
      mayConnect: () => false,
    });
    let output = '';
    for (const stream of [child.stdout, child.stderr])
      stream?.setEncoding('utf8').on('data', (text) => {
        if (output.length < MAX_RESULT_BYTES) output += text;
      });
    const timer = setTimeout(kill, withinMs);
    const [code] = await Promise.all([ended, new Promise((resolve) => child.stdout?.on('close', resolve))]).finally(
      () => clearTimeout(timer),
    );
    return `It ended with the exit code ${code}.\n${output}`;
  }
}

const usesGit = ({ credential, words }: Step): boolean =>
  words[1] !== 'clone' && (credential === 'git' || credential === 'gh' || words[0] === 'git');

/** Where git works, after each `-C` before its subcommand. */
function folderOf({ words, cwd }: Step): string {
  let folder = cwd;
  for (let at = 1; words[0] === 'git' && words[at]?.startsWith('-'); at++)
    if (words[at] === '-C') folder = resolve(folder, words[++at] ?? '');
  return folder;
}
