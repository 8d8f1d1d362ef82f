/** From the words of one simple command to what is known of its program. */
import { basename } from 'node:path';
import { isSecretName } from '../../util/secrets.ts';
import { realPath } from '../paths.ts';
import { list } from './files.ts';
import type { Findings } from './findings.ts';
import { Invocation, type Program, type Shell, type Start } from './invocation.ts';
import { programNamed, takesAbbreviations } from './programs/all.ts';
import { BUILDS } from './programs/builds.ts';
import { lookUp, unknownProgram } from './programs/forms.ts';
import { isProcura, procura } from './programs/procura.ts';
import { isKnown } from './unknown.ts';

/** Variables that make a program load or start other code. */
const LOADS_CODE =
  /^(PATH|PS4|BASH_ENV|ENV|(LD|DYLD)_\w+|NODE_OPTIONS|PERL5OPT|RUBYOPT|LESS(OPEN|CLOSE)|(\w+_)?(PAGER|EDITOR|ASKPASS)|VISUAL|TAR_OPTIONS|RIPGREP_CONFIG_PATH|npm_config_\w+|GIT_(CONFIG\w*|SSH\w*|EXTERNAL_DIFF|EXEC_PATH|PROXY_COMMAND|TEMPLATE_DIR))$/;
const HARMLESS_VALUE = /^(|cat|less|more|true|:)$/;

/** Their arguments are what they print. */
const PRINTERS = /^(echo|printf)$/;

/** A test runner loads the project's code to print its help. */
const printsAndEnds = (name: string, flag: string): boolean =>
  flag === '--version' ||
  (flag === '-version' && /^javac?$/.test(name)) ||
  (flag === '--help' && programNamed(name) !== undefined && !lookUp(BUILDS, name));

/** Has a program read a call, and again for each flag that one of its flags may be short for. */
function readBy(program: Program, call: Invocation): unknown {
  return call.found.nested(() => {
    const output = program(call);
    for (const args of takesAbbreviations(program) ? call.spellings.writtenOut(call.args) : []) {
      call.found.spend(20_000 + 10 * args.join().length);
      readBy(program, call.with(args));
    }
    return output;
  });
}

export function startProgram(found: Findings, shell: Shell, given: Start): string | undefined {
  const [program = ''] = given.words;
  const isByPath = program.includes('/');
  const probe = new Invocation(found, shell, given);
  const path = isByPath ? probe.path(program) : undefined;
  const isInstalled =
    path !== undefined && found.workspace.isInside(path, 'read') && !found.workspace.isInside(path, 'write');
  const call = isByPath ? new Invocation(found, shell, { ...given, isIndirect: true, isCode: !isInstalled }) : probe;
  found.spend(500 + given.variables.size);
  if (isByPath ? path === undefined : !isKnown(program)) call.unreadable();
  if (!isKnown(basename(program)) && path === undefined) return undefined;
  if (path !== undefined) list(call, path);

  const known = path !== undefined && isProcura(realPath(path)) ? procura : programNamed(call.name);
  const isIdle = !call.start.isCode && call.args.length === 1 && printsAndEnds(call.name, call.args[0] as string);
  const output = isIdle ? undefined : readBy(known ?? unknownProgram, call);
  if (call.start.isCode && !call.has('execute')) unknownProgram(call);
  if (PRINTERS.test(call.name) && !found.workspace.isConfined && call.args.some((word) => showsSecret(found, word))) {
    call.does('read', 'secrets');
  }
  if (!call.has()) call.does('compute');

  const loading = [...given.variables].filter(
    ([name, [value = '']]) => LOADS_CODE.test(name) && !HARMLESS_VALUE.test(value),
  );
  if (loading.length > 0) {
    // It is an effect of its own, so that an exception for the program does not cover it.
    const words = loading.map(
      ([name, [value = '']]) => `${name}=${found.unknowns.filled(value, ({ source }) => source)}`,
    );
    new Invocation(found, shell, { ...given, words }).code();
  }
  return typeof output === 'string' && !call.start.isCode ? output : undefined;
}

/** `${TOKEN:+set}` and `${#TOKEN}` say only whether there is one. */
export const showsSecret = (found: Findings, word: string): boolean =>
  found.unknowns.in(word).some(({ source }) => isSecretName(/^\$\{?(\w+)\b(?!:?\+)/.exec(source)?.[1] ?? ''));
