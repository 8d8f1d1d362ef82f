/** The forms that most programs' arguments have. The tables of programs are written with these. */
import type { Verb } from '../../../core/grants/verbs.ts';
import { list, mentions, read, readAll, touch, write } from '../files.ts';
import type { Invocation, Program, Programs } from '../invocation.ts';
import { isAmong, type Options, type Syntax } from '../options.ts';

/** What the values of a program's flags are. A flag that is listed here need not be listed under `values` too. */
export interface Flags extends Syntax {
  /** Files that it reads. */
  readonly reads?: string;
  /** Files that it writes. */
  readonly writes?: string;
  /** The folder that it works in. */
  readonly folder?: string;
  /** Programs or settings that make it run other code. */
  readonly runs?: string;
  /** All its other flags, where one that took a value unseen would make another word the command or the script. */
  readonly plain?: string | undefined;
}

/** Reports what the flags do, and gives the call as it stands in its folder. */
export function withFlags(given: Invocation, flags: Flags): [Invocation, Options] {
  const { reads, writes, folder, runs, plain } = flags;
  const values = [flags.values, reads, writes, folder, runs].join(' ');
  const options = given.options({ ...flags, values });
  const call = given.with(given.args, options.all(folder));
  for (const word of options.all(reads)) read(call, word);
  for (const word of options.all(writes)) if (word !== '-') write(call, word);
  if (options.has(runs) || (plain !== undefined && !options.hasOnly(`${values} ${flags.joined} ${plain}`))) call.code();
  return [call, options];
}

/** It touches nothing. */
export const inert: Program = () => undefined;

type Use = (call: Invocation, word: string) => void;

interface Operands extends Flags {
  /** How many of the first operands are not files, unless one of the flags in `unless` is given. */
  readonly skip?: number;
  readonly unless?: string;
  /** With one of these flags it writes its operands. */
  readonly inPlace?: string;
  /** What it does to all but the first of them, if that differs. */
  readonly later?: Use;
  /** It prints some of the lines that it is given. */
  readonly filters?: boolean;
}

export const onFiles =
  (use: Use, form: Operands = {}): Program =>
  (given) => {
    const [call, options] = withFlags(given, form);
    const files = options.operands.slice(options.has(form.unless) ? 0 : form.skip);
    for (const [index, word] of files.entries()) {
      (options.has(form.inPlace) ? write : index > 0 && form.later ? form.later : use)(call, word);
    }
    return form.filters && files.length === 0 ? someOf(call) : undefined;
  };

/** The output of a filter that is given names of files. */
export const someOf = (call: Invocation): string | undefined =>
  call.found.unknowns.whole(call.text ?? '')?.among ? call.text : undefined;

export const reader = (form?: Operands): Program => onFiles(read, form);

export const treeReader = (form?: Operands): Program => onFiles((call, word) => readAll(call, word), form);

export const lister =
  (form: Flags = {}, deep?: string | true): Program =>
  (given) => {
    const [call, options] = withFlags(given, form);
    const isDeep = deep === true || options.has(deep);
    for (const word of options.operands.length > 0 ? options.operands : ['.']) list(call, word, isDeep);
  };

interface Code extends Syntax {
  /** How many operands say what is run. */
  readonly names?: number;
  /** The flags with a value that change what is run, or where. */
  readonly picks?: string;
  /** With one of these flags it formats the files that it is given. */
  readonly inPlace?: string;
}

/** The words that led here: the program and its subcommands, with the flags before them. */
export const lead = ({ start: { words }, args }: Invocation): string[] => words.slice(0, words.length - args.length);

/** It runs code that cannot be seen into. */
export const code =
  ({ names = 0, picks, inPlace, ...syntax }: Code = {}): Program =>
  (call) => {
    const options = call.options({ ...syntax, values: `${syntax.values ?? ''} ${picks ?? ''}` });
    call.code([...lead(call), ...options.words(picks), ...options.operands.slice(0, names)]);
    mentions(call, call.args);
    if (options.has(inPlace)) for (const word of options.operands) if (/\.\w+$/.test(word)) touch(call, word, 'update');
  };

/** A first operand that looks like a subcommand says what is run. Any other is taken for data. */
export const unknownProgram: Program = (call) => {
  const [first = ''] = call.args;
  call.code([...lead(call), ...(/^[a-z][a-z:-]*$/.test(first) && !call.start.words[0]?.includes('/') ? [first] : [])]);
  mentions(call, call.args);
};

export function lookUp(table: Programs, name: string): Program | undefined {
  return Object.entries(table).find(([names]) => isAmong(names, name))?.[1];
}

const SWITCHES = '-g -q -s -v -y --global --json --quiet --silent --verbose --yes';

/** The first operand picks from a table, in which `*` stands for any other, and `-` for none. */
export const subcommands =
  (table: Programs, flags: Flags = {}): Program =>
  (given) => {
    const [call, options] = withFlags(given, { ...flags, stops: true });
    const { operands } = options;
    const program = lookUp(table, operands[0] ?? '-');
    if (!program) return (lookUp(table, '*') ?? code({ names: 1 }))(call.with(operands));
    const output = program(call.with(operands.slice(1)));
    // In `npm --cache ls publish`, what seems harmless is a flag's value.
    const isSure = operands.length < 2 || options.flags.every(([name, value]) => value || isAmong(SWITCHES, name));
    if (!isSure && !call.has()) call.code();
    return output;
  };

/** The first of these whose flag is given decides, and otherwise `*`. */
export const byFlag =
  (table: Programs, syntax?: Syntax): Program =>
  (call) => {
    const options = call.options(syntax);
    return (Object.entries(table).find(([flags]) => options.has(flags))?.[1] ?? table['*'])?.(call);
  };

export const both =
  (...programs: Program[]): Program =>
  (call) => {
    for (const program of programs) program(call);
  };

/** It acts beyond the project, on something that has no name here. */
export const outside =
  (verb: Verb): Program =>
  (call) => {
    call.does(verb, 'outside');
    mentions(call, call.args);
  };

export const printsCredential: Program = (call) => call.forbid('prints a credential');
