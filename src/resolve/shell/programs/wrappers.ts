/** Programs that start another, and shells. */

import { mentions } from '../files.ts';
import type { Invocation, Program, Programs } from '../invocation.ts';
import { isKnown } from '../unknown.ts';
import { type Flags, lead, withFlags } from './forms.ts';
import { printsEnvironment } from './system.ts';

interface Wrapper extends Flags {
  /** How many operands stand before the command. */
  readonly skip?: number;
  /** The command is looked for among the project's packages, or is fetched. */
  readonly isRunner?: boolean;
  /** The flags whose value is a shell command. */
  readonly script?: string;
}

/** Starts a command before which variables may be set. */
function runAssigned(call: Invocation, words: readonly string[], isCode = false): string | undefined {
  const variables = new Map(call.start.variables);
  const start = words.findIndex((word) => !/^\w+=/.test(word));
  for (const word of start < 0 ? words : words.slice(0, start)) {
    variables.set(word.slice(0, word.indexOf('=')), [word.slice(word.indexOf('=') + 1)]);
  }
  return call.run(start < 0 ? [] : words.slice(start), {
    variables,
    isCode,
    isIndirect: call.name === 'sudo' || isCode,
  });
}

export const wrapper =
  ({ skip, isRunner, script, ...flags }: Wrapper = {}): Program =>
  (given) => {
    const [call, options] = withFlags(given, {
      // What a runner starts is code in any case.
      plain: isRunner ? undefined : '',
      ...flags,
      values: `${flags.values ?? ''} ${script ?? ''}`,
      stops: true,
    });
    const text = options.last(script);
    if (text !== undefined) return call.script(text);
    const words = options.operands.slice(skip);
    if (words[0] === '--') words.shift();
    if (isRunner) {
      // A rule may name the runner too.
      if (words.length > 0) call.does('compute');
      else call.code();
      if (words[0]) words[0] = words[0].replace(/(?<=.)@[^/]*$/, '');
    }
    return runAssigned(call, words, isRunner);
  };

const env: Program = (given) => {
  const [call, options] = withFlags(given, {
    values: '-u -a --unset --argv0 -S --split-string',
    plain: '-i -0 -v --ignore-environment --null',
    folder: '-C --chdir',
    stops: true,
  });
  const words = options.operands.filter((word, index) => index > 0 || word !== '-');
  if (options.has('-S --split-string')) return call.unreadable();
  if (words.every((word) => /^\w+=/.test(word)) && !options.has('-i')) printsEnvironment(call);
  return runAssigned(call, words);
};

const sudo: Program = (call) => {
  call.code();
  return wrapper({ values: '-u -g -p -C -h -r -t -T -U --user --group', folder: '-D --chdir', script: '-c' })(call);
};

const xargs: Program = (given) => {
  const [call, options] = withFlags(given, {
    values: '-I -J -n -P -L -s -d -E --max-args --max-procs --max-chars --delimiter',
    plain: '-0 -o -p -r -t -x --null --no-run-if-empty --verbose --exit --replace --max-lines',
    joined: '-i -l -e',
    reads: '-a --arg-file',
    stops: true,
  });
  const { unknowns } = call.found;
  const text = options.has('-a --arg-file') ? undefined : call.text;
  const isList = text !== undefined && unknowns.whole(text)?.among !== undefined;
  const names = isList ? text.trimEnd() : unknowns.add({ source: '…' });
  const mark = options.has('-i --replace') ? options.last('-i --replace') || '{}' : options.last('-I -J');
  const words = options.operands.length > 0 ? options.operands : ['echo'];
  const start = (more: readonly string[]) =>
    call.run(mark ? words.map((word) => word.replaceAll(mark, () => more.join(' '))) : [...words, ...more], {
      input: undefined,
    });
  const isPlain =
    text !== undefined && isKnown(text) && !/['"\\]/.test(text) && !options.has('-d --delimiter -0 --null -n -L');
  if (!isPlain) start([names]);
  else if (mark) for (const line of text.split('\n').filter(Boolean)) start([line.trimStart()]);
  else start(text.split(/\s+/).filter(Boolean));
};

const shell: Program = (call) => {
  const options = call.options({ values: '-o -O +o +O --rcfile --init-file', stops: true, plus: true });
  const [first, ...rest] = options.operands.filter((word, index) => index > 0 || word !== '-');
  const { input } = call.start;
  if (options.has('--rcfile --init-file') || /^(fish|t?csh)$/.test(call.name)) call.code();
  if (options.has('-c +c')) return call.script(first ?? '', rest.slice(1));
  if (first !== undefined && !options.has('-s'))
    return options.has('-n') ? mentions(call, [first]) : runFile(call, first);
  if (input?.from === 'file') return runFile(call, input.text);
  if (input?.from !== 'document') call.unreadable();
  const hasText = input && (input.from === 'document' || isKnown(input.text));
  return hasText ? call.script(input.text, options.operands, { input: undefined }) : undefined;
};

function runFile(call: Invocation, file: string): void {
  const path = call.path(file);
  if (path === undefined || /^\/(dev|proc)\//.test(path)) call.unreadable();
  else call.code([...lead(call), file]);
  mentions(call, call.args);
}

const evaluate: Program = (call) => {
  call.unreadable();
  if (call.args.every(isKnown)) call.script(call.args.join(' '));
};

const locked = wrapper({ values: '-w -E --timeout', plain: '-n -s -x --nonblock --shared --exclusive', skip: 1 });

const watch: Program = (given) => {
  const plain = '-c -d -e -g -t -x --color --differences --no-title --exec';
  const [call, { operands }] = withFlags(given, { values: '-n --interval', plain, stops: true });
  return call.script(operands.join(' '));
};

export const WRAPPERS: Programs = {
  env,
  xargs,
  'sudo doas pkexec su runuser': sudo,
  'sh bash dash zsh ksh ash fish csh tcsh': shell,
  'source .': (call) => runFile(call, call.args[0] ?? ''),
  eval: evaluate,
  trap: (call) => {
    const { operands } = call.options();
    if (operands.length > 1 && operands[0] !== '-') call.script(operands[0] as string);
  },
  'alias enable hash': (call) => call.args.some((word) => /=|^-\w*[fp]/.test(word)) && call.unreadable(),
  command: (call) => (call.options({ stops: true }).has('-v -V') ? undefined : wrapper({ plain: '-p' })(call)),
  'builtin nohup busybox unbuffer chronic noglob cross-env': wrapper(),
  'setsid caffeinate': wrapper({ values: '-t', plain: '-d -f -i -s --fork --wait' }),
  exec: wrapper({ values: '-a', plain: '-c -l' }),
  'timeout gtimeout': wrapper({
    values: '-s -k --signal --kill-after',
    plain: '-v --foreground --preserve-status --verbose',
    skip: 1,
  }),
  time: wrapper({ values: '-f --format', writes: '-o --output', plain: '-a -l -p -v --verbose' }),
  'nice ionice': wrapper({
    values: '-n -c --adjustment --class --classdata',
    plain: '-t -0 -1 -2 -3 -4 -5 -6 -7 -8 -9',
  }),
  stdbuf: wrapper({ values: '-i -o -e --input --output --error' }),
  'taskset chrt': wrapper({ plain: '-a -b -c -f -i -o -r --cpu-list', skip: 1 }),
  flock: (call) => {
    const at = call.args.findIndex((word) => word === '-c' || word === '--command');
    return at < 0 ? locked(call) : call.script(call.args[at + 1] ?? '');
  },
  'strace ltrace': wrapper({ values: '-e -p -s -u', writes: '-o --output', plain: '-c -f -r -t -y -T' }),
  'xvfb-run valgrind': wrapper({ values: '-s -n --server-args', plain: '-a -q --auto-servernum' }),
  watch,
  'parallel script tmux screen expect chroot nsenter unshare pwsh powershell': (call) => call.unreadable(),
  'npx pnpx bunx': wrapper({ runs: '-p --package', script: '-c --call', isRunner: true }),
  uvx: wrapper({ values: '-p --python', runs: '--from --with', isRunner: true }),
};
