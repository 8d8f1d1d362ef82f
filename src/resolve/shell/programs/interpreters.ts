/** Programs that run a script. An approval stands for the script's name, or for the whole of one that is given inline. */
import { realPath } from '../../paths.ts';
import { mentions, write } from '../files.ts';
import type { Invocation, Program, Programs } from '../invocation.ts';
import type { Syntax } from '../options.ts';
import { code, lead, lookUp, subcommands } from './forms.ts';
import { PYTHON_PACKAGES } from './packages.ts';
import { isProcura, procura } from './procura.ts';

const MAX_LITERALS = 200;

/** A text that is the first argument of a function which reads files. Any other may be a mere mention. */
const OPENED =
  /(?:open|read|load|Path|file_get_contents|dotenv|require|copy)\w{0,20}\(\s{0,8}(?:\w{1,20}=)?['"`]([^'"`\n]{1,512})['"`]/gi;

interface Interpreter extends Syntax {
  /** The flags whose value is code. */
  readonly inline: string;
  /** Those that load more code. */
  readonly picks?: string;
  readonly inPlace?: string;
}

function runInline(call: Invocation, words: readonly string[], source: string): void {
  if (call.found.unknowns.whole(source)) return void call.unreadable();
  call.code([...words, source]);
  const names = new Set(Array.from(source.matchAll(OPENED), ([, name]) => name as string));
  mentions(call, [...names].slice(0, MAX_LITERALS));
}

const interpreter =
  ({ inline, picks, inPlace, ...syntax }: Interpreter): Program =>
  (call) => {
    const options = call.options({ ...syntax, values: [syntax.values, inline, picks].join(' '), stops: true });
    const words = [...lead(call), ...options.words(picks)];
    const [script, ...rest] = options.operands;
    const { input } = call.start;
    if (options.has(inline)) runInline(call, words, options.all(inline).join('\n'));
    else if (script !== undefined && !/^(-|\/dev\/stdin)$/.test(script)) {
      const path = call.path(script);
      if (path !== undefined && isProcura(realPath(path))) procura(call.with(rest));
      if (path?.startsWith('/dev/')) call.unreadable();
      else call.code([...words, script]);
    } else if (input?.from === 'file') call.code([...words, input.text]);
    else if (input) runInline(call, words, input.text);
    else if (!/^-[vV]$/.test(call.args.join())) call.code();
    mentions(call, [...options.operands, ...options.all(syntax.values), ...options.all(picks)]);
    if (options.has(inPlace)) for (const word of options.operands.slice(options.has(inline) ? 0 : 1)) write(call, word);
  };

const python: Program = (call) => {
  const at = call.args.findIndex((word, index) => !word.startsWith('-') && !/^-[WX]$/.test(call.args[index - 1] ?? ''));
  const isModule = /^-[a-zA-Z]*m$/.test(call.args[at - 1] ?? '');
  if (!isModule) return interpreter({ inline: '-c', values: '-W -X', picks: '-m' })(call);
  const name = call.args[at] ?? '';
  const program = lookUp(PYTHON_PACKAGES, name) ?? code();
  return program(call.with(call.args.slice(at + 1)));
};

const node = interpreter({
  inline: '-e -p -pe --eval --print',
  picks: '-r --require --import --loader --experimental-loader --run',
  values: '-C --conditions --env-file --env-file-if-exists --input-type --test-name-pattern --test-reporter',
});

export const INTERPRETERS: Programs = {
  'python pypy py ipython': python,
  'node nodejs tsx ts-node': node,
  deno: subcommands({
    'run task eval': code({ names: 1 }),
    publish: (call) => call.does('publish', 'outside'),
    '*': code({ names: 1 }),
  }),
  perl: interpreter({ inline: '-e -E', picks: '-I', joined: '-i -M -m -F -x -C', inPlace: '-i' }),
  ruby: interpreter({ inline: '-e', picks: '-r -I -C', joined: '-i -F -W', inPlace: '-i' }),
  php: interpreter({ inline: '-r', picks: '-f -d -S -t' }),
  'lua luajit Rscript julia elixir groovy': interpreter({ inline: '-e' }),
  java: code({ names: 1, picks: '-cp -classpath --class-path -jar -m', long: true, stops: true }),
};
