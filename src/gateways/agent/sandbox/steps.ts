/**
 * The programs of allowed commands that need a host or a credential. The agent's shell runs the command as usual. When it
 * starts such a program, a stand-in in PATH hands that to this, which runs it once, in a second sandbox.
 */

import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { type ProgramStep, quoteWord } from '../../../core/request/command.ts';
import { messageOf } from '../../../util/errors.ts';
import { gitSettings, INERT_SETTINGS } from '../../../util/git.ts';
import { helpersThatOnlyRead, type Setting, settingsIn } from '../../../util/git-settings.ts';
import { findProgram } from '../../../util/programs.ts';
import { HOUR_MS, SECOND_MS } from '../../../util/time.ts';
import type { Peer } from '../channel.ts';
import { CleanGit, loginSettings } from './clean-git.ts';
import { CREDENTIAL_SOURCES, credentialOf } from './credentials.ts';
import { newFolder } from './folders.ts';
import { isWritable, showing } from './mounts.ts';
import { addressOf } from './network.ts';
import { repositoryAt } from './repository.ts';
import { type ClosedPath, opening, type SecondTerms, secondEnvironment, trustedPath } from './second.ts';
import { type Plan, script, startSandbox } from './start.ts';

const MAX_WAITING = 256;
/** A client reports at once a command that it has left in the background, before its programs have started. */
const AFTER_CALL_MS = 5 * SECOND_MS;

/**
 * The library's GIT_SSH_COMMAND is `ssh` with the options that reach the proxy, and every user of SSH needs those. A clone
 * is made where the agent cannot write its settings meanwhile, and then copied.
 */
const PROLOGUE = `
proxied=\${GIT_SSH_COMMAND#ssh }
export GIT_SSH_COMMAND="$PROCURA_SSH $proxied" RSYNC_RSH="ssh $proxied"
case $1 in ssh | scp | sftp) program=$1; shift; eval "set -- $program $proxied \\"\\$@\\"" ;; esac
[ -z "$PROCURA_COPY_TO" ] && exec "$@"
"$@" && cp -Rn . "$PROCURA_COPY_TO"`;

interface Waiting {
  /** The client's id of the call. */
  readonly id: string;
  readonly grant: string;
  readonly step: ProgramStep;
  readonly paths: readonly ClosedPath[];
  readonly git: CleanGit | undefined;
  readonly untilMs: number;
}

export interface StepTerms extends SecondTerms {
  /** The folder that comes first in the agent's PATH. */
  readonly bin: string;
  /** Those of the machine's loopback that a sandbox may ask for. */
  ports(): readonly number[];
  isInForce(grant: string): Promise<boolean>;
  /** Decides on a host that was not shown. */
  mayConnect(host: string, port: number): Promise<boolean>;
}

const isClone = ({ words: [program, ...rest] }: ProgramStep): boolean =>
  (program === 'git' && rest[0] === 'clone') || (program === 'gh' && rest[1] === 'clone');

const isPublish = ({ words }: ProgramStep): boolean => words[0] === 'npm' && words[1] === 'publish';

/** Where git works, after each `-C` before its subcommand. */
function folderOf({ words, cwd }: ProgramStep): string {
  let folder = cwd;
  for (let at = 1; words[0] === 'git' && words[at]?.startsWith('-'); at++)
    if (words[at] === '-C') folder = resolve(folder, words[++at] ?? '');
  return folder;
}

export class Steps {
  readonly #terms: StepTerms;
  readonly #logins: readonly Setting[];
  /** The settings of the system and the user. */
  readonly #shared: readonly Setting[];
  readonly #ssh: string;
  #waiting: Waiting[] = [];

  /** It reads the user's settings now, before the agent has run. */
  constructor(terms: StepTerms) {
    this.#terms = terms;
    this.#logins = terms.repository ? loginSettings(terms.repository) : [];
    this.#shared = [...settingsIn(terms.places.root, 'system'), ...settingsIn(terms.places.root, 'global')];
    const settings = new Map([...this.#shared, ...this.#logins]);
    this.#ssh = process.env.GIT_SSH_COMMAND ?? settings.get('core.sshcommand') ?? 'ssh';
  }

  /** From now on, the first start of each of these programs with these very words is the allowed one. */
  expect(
    steps: readonly ProgramStep[],
    paths: readonly ClosedPath[],
    { id, grant }: { id: string; grant: string },
  ): void {
    const { bin, mounts } = this.#terms;
    for (const step of steps.slice(0, MAX_WAITING)) {
      const name = step.words[0] as string;
      const program = name === basename(name) && findProgram(name, trustedPath(mounts));
      if (!program) continue;
      this.#waiting.push({ id, grant, step, paths, git: this.#gitFor(step), untilMs: Date.now() + HOUR_MS });
      // A shell remembers where it found a program, so the stand-in stays, and steps aside when nothing waits.
      const standIn = [process.execPath, script('shim.js'), program].map(quoteWord).join(' ');
      const text = `#!/bin/sh\n[ -e ${quoteWord(this.#flagOf(name))} ] && exec ${standIn} "$@"\nexec ${quoteWord(program)} "$@"\n`;
      if (!existsSync(join(bin, name))) writeFileSync(join(bin, name), text, { mode: 0o700 });
      writeFileSync(this.#flagOf(name), '');
    }
    for (const old of this.#waiting.slice(0, -MAX_WAITING)) this.#drop(old);
  }

  #gitFor(step: ProgramStep): CleanGit | undefined {
    const { mounts, repository } = this.#terms;
    const found =
      ['git', 'gh'].includes(step.words[0] as string) && !isClone(step) ? repositoryAt(folderOf(step)) : undefined;
    // A `.git` that the agent wrote may lead to any repository of the user's.
    if (!found || !isWritable(mounts, found.common)) return undefined;
    return new CleanGit(found, found.common === repository?.common ? this.#logins : []);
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

  /** A call has ended, so what it has not started is no longer allowed. */
  forget(id: string): void {
    const ended = this.#waiting.filter((each) => each.id === id);
    const drop = () => {
      for (const waiting of ended) if (this.#waiting.includes(waiting)) this.#drop(waiting);
    };
    if (ended.length > 0) setTimeout(drop, AFTER_CALL_MS).unref();
  }

  /** Runs a program for its stand-in, if it is one that waits. */
  async run(words: readonly string[], cwd: string, peer: Peer): Promise<void> {
    const waiting = this.#waiting.find(
      ({ step, untilMs }) => step.cwd === cwd && isDeepStrictEqual(step.words, words) && Date.now() < untilMs,
    );
    if (!waiting) return peer.exit(null);
    this.#take(waiting);
    const apart = newFolder();
    try {
      if (!(await this.#terms.isInForce(waiting.grant))) throw new Error('its grant has ended');
      const { input } = waiting.step;
      const packed = isPublish(waiting.step) ? await this.#pack(waiting.step, apart, peer) : undefined;
      if (typeof packed === 'number') return peer.exit(packed);
      const {
        process: child,
        ended,
        kill,
      } = startSandbox(this.#planOf({ ...waiting, step: packed ?? waiting.step }, apart));
      if (input === true && child.stdin) void peer.feed(child.stdin);
      else child.stdin?.on('error', () => {}).end(input);
      peer.socket.on('end', kill).on('close', kill).resume();
      if (child.stdout) peer.carry(child.stdout, 'out');
      if (child.stderr) peer.carry(child.stderr, 'err');
      const code = await ended;
      waiting.git?.keepChanges();
      peer.exit(code);
    } catch (error) {
      peer.exit(126, { err: `procura: the allowed command failed: ${messageOf(error)}\n` });
    } finally {
      this.#drop(waiting);
      rmSync(apart, { recursive: true, force: true });
    }
  }

  /** A package's scripts run here, with no credential. Gives the step that publishes the result, which runs none, or else an exit code. */
  async #pack(step: ProgramStep, apart: string, peer: Peer): Promise<ProgramStep | number> {
    const { mounts } = this.#terms;
    const { process: child, ended } = startSandbox({
      words: ['sh', '-c', 'npm run prepublishOnly --if-present && npm pack --pack-destination "$0"', apart],
      cwd: step.cwd,
      env: { ...secondEnvironment(this.#terms), npm_config_ignore_scripts: 'false' },
      mounts: { ...mounts, writable: [...mounts.writable, apart] },
      ports: [],
      stdio: ['ignore', 'pipe', 'pipe'],
      mayConnect: () => false,
    });
    for (const stream of [child.stdout, child.stderr]) if (stream) peer.carry(stream, 'err');
    const code = await ended;
    // Those scripts could have left settings or a folder there too.
    const [only, ...others] = readdirSync(apart, { withFileTypes: true });
    if (code !== 0 || others.length > 0 || !only?.isFile() || !only.name.endsWith('.tgz')) return code || 1;
    return { ...step, cwd: apart, words: step.words.toSpliced(2, 0, `./${only.name}`) };
  }

  #planOf({ step, paths, git }: Waiting, apart: string): Plan {
    const { words, cwd, input } = step;
    const clonesApart = isClone(step) && !words.some((word) => /^\/|(^|[/=])\.\.(\/|$)|=\//.test(word));
    const source = step.credential && (clonesApart || !isClone(step)) ? CREDENTIAL_SOURCES[step.credential] : undefined;
    const { env = {}, files = [], written = [] } = source ? credentialOf(source, this.#terms.places.home) : {};
    const opened = opening(this.#terms, paths, true);
    const hidden = opened.hidden.filter((path) => !files.includes(path) && !written.includes(path));
    const writable = [...opened.writable, ...written, git?.folder ?? apart];
    const hosts = step.hosts.map((each) =>
      addressOf(each.slice(0, each.lastIndexOf(':')), each.slice(each.lastIndexOf(':') + 1)),
    );
    const isShown = (address: string) =>
      hosts.some((shown) => (shown.startsWith('*.') ? address.endsWith(shown.slice(1)) : address === shown));
    return {
      words: ['sh', '-c', PROLOGUE, 'sh', ...words],
      cwd: clonesApart ? apart : cwd,
      env: {
        ...secondEnvironment(this.#terms),
        ...gitSettings([...INERT_SETTINGS, ...helpersThatOnlyRead([...this.#shared, ...(git?.settings ?? [])])]),
        ...env,
        // Git gets the clean view of a repository, or none.
        ...(git?.env ?? (isClone(step) ? {} : { GIT_DIR: '/dev/null' })),
        // A repository on this machine runs its own hooks.
        GIT_ALLOW_PROTOCOL: source ? 'https:http:ssh:git' : 'https:http:ssh:git:file',
        PROCURA_SSH: this.#ssh,
        PROCURA_COPY_TO: clonesApart ? cwd : '',
      },
      mounts: showing({ ...opened, hidden, writable }, files),
      ports: this.#terms.ports(),
      usesSockets: source?.usesSockets,
      stdio: [input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe'],
      mayConnect: (host, port) => isShown(addressOf(host, port)) || this.#terms.mayConnect(host, port),
    };
  }
}
