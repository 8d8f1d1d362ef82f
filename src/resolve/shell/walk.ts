/** Follows a script as bash would run it, down every branch. */
import { type Assignment, type Command, type ParsedScript, parse, type SyntaxNode } from 'unbash';
import { builtinFor } from './builtins.ts';
import type { Findings } from './findings.ts';
import { type Input, Invocation, type Shell, type Start } from './invocation.ts';
import { programNamed } from './programs/all.ts';
import { redirectsOf } from './redirects.ts';
import { showsSecret, startProgram } from './start.ts';
import { isKnown, Unreadable } from './unknown.ts';
import { Expander, hidesCode } from './words.ts';
import { blurred, merged, type World, withVariables } from './world.ts';

/** The rest of a longer list is read as one round. */
const MAX_ROUNDS = 1000;

/** These take an argument for a number or for a variable's name. */
const EVALUATES = /^(test|\[|printf|let|read|unset|declare|typeset|local|wait)$/;

interface Streams {
  readonly input?: Input | undefined;
  /** What each command prints, where that is known. */
  readonly printed: (string | undefined)[];
}

const only = ({ printed }: Streams): string | undefined => (printed.length === 1 ? printed[0] : undefined);

export class Walker implements Shell {
  readonly #found: Findings;
  readonly #functions = new Map<string, SyntaxNode[]>();
  /** The states in which a `break`, a `continue` or a `return` may have left what is being read. */
  #left: World[] = [];

  constructor(found: Findings) {
    this.#found = found;
  }

  start(start: Start): string | undefined {
    return startProgram(this.#found, this, start);
  }

  script(text: string, { words, cwd, variables, input }: Start): string | undefined {
    this.#found.spend(text.length);
    // What is not known may be any code. The rest is still read, as it may be worse.
    if (!isKnown(text)) this.#call([text], { cwd, variables }).unreadable();
    const source = this.#found.unknowns.filled(text, () => '$_');
    // A new shell has only the variables that were exported, and the others are empty in it.
    const inherited = [...variables.keys()].filter((name) => source.includes(name) && /^\w+$/.test(name));
    const unsure = inherited.map((name) => [name, [this.#found.unknowns.add({ source: `$${name}` })]] as const);
    const world = { cwd, variables };
    const worlds = [world, ...(unsure.length > 0 ? [withVariables(world, unsure)] : [])];
    return this.#subshell(
      parse(source),
      worlds.map((each) => withVariables(each, [['@', words]])),
      input,
    );
  }

  #subshell(node: SyntaxNode | undefined, worlds: readonly World[], input?: Input): string | undefined {
    if (!node) throw new Unreadable();
    const streams = { input, printed: [] };
    const left = this.#left.length;
    this.#run(node, worlds, streams);
    this.#left.length = left;
    return only(streams);
  }

  #expander(world: World, { input }: Streams): Expander {
    return new Expander(this.#found, world, (script: ParsedScript | undefined) =>
      this.#subshell(script, [world], input),
    );
  }

  #call(words: readonly string[], { cwd, variables }: World, input?: Input): Invocation {
    return new Invocation(this.#found, this, { words, cwd, variables, input });
  }

  #run(node: SyntaxNode, worlds: readonly World[], streams: Streams): World[] {
    this.#found.spend(20);
    if (worlds.length === 0) return [];
    return merged(
      this.#found.nested(() => this.#node(node, worlds, streams)),
      this.#found.unknowns,
    );
  }

  #node(node: SyntaxNode, worlds: readonly World[], streams: Streams): readonly World[] {
    // What seems never to run is read all the same.
    const run = (child: SyntaxNode, from: readonly World[]) => {
      if (from.length === 0) this.#subshell(child, worlds, streams.input);
      return this.#run(child, from, streams);
    };
    const unsure = (from: readonly World[]) => from.map((world) => ({ ...world, ok: undefined }));
    switch (node.type) {
      case 'Script':
      case 'CompoundList':
        if (node.type === 'Script' && node.errors?.length)
          this.#call(['(syntax error)'], worlds[0] as World).unreadable();
        return node.commands.reduce((from, statement) => run(statement, from), worlds);
      case 'Statement': {
        const after = run(node.command, worlds);
        return node.background ? unsure(worlds) : after;
      }
      case 'AndOr':
        return node.commands.reduce((from, command, index) => {
          if (index === 0) return run(command, from);
          const needs = node.operators[index - 1] === '&&';
          const skipping = from.filter(({ ok }) => ok !== needs).map((world) => ({ ...world, ok: !needs }));
          const going = from.filter(({ ok }) => ok !== !needs);
          return [...skipping, ...run(command, going)];
        }, worlds);
      case 'Pipeline': {
        if (node.commands.length === 1) return unsure(run(node.commands[0] as SyntaxNode, worlds));
        let { input } = streams;
        for (const command of node.commands) {
          const text = this.#subshell(command, worlds, input) ?? this.#found.unknowns.add({ source: '…' });
          input = { from: 'pipe', text };
        }
        streams.printed.push(input?.text);
        return unsure(worlds);
      }
      case 'Subshell':
      case 'Coproc':
        streams.printed.push(this.#subshell(node.body, worlds, streams.input));
        return unsure(worlds);
      case 'BraceGroup':
        return run(node.body, worlds);
      case 'If': {
        let rest = worlds;
        const ends = [node, ...node.elif].flatMap(({ clause, then }) => {
          rest = run(clause, rest);
          return run(then, rest);
        });
        return unsure([...ends, ...(node.else ? run(node.else, rest) : rest)]);
      }
      case 'Case': {
        this.#scan(node.word, worlds, streams);
        const fallsThrough = node.items.some(({ terminator = ';;' }) => terminator !== ';;');
        let ends = worlds;
        for (const { pattern, body } of node.items) {
          for (const word of pattern) this.#scan(word, worlds, streams);
          ends = merged([...ends, ...run(body, fallsThrough ? ends : worlds)], this.#found.unknowns);
        }
        return unsure(ends);
      }
      case 'For':
      case 'Select':
        return worlds.flatMap((world) => {
          const expander = this.#expander(world, streams);
          const unknown = [this.#found.unknowns.add({ source: `$${node.name.value}` })];
          const values = node.wordlist?.flatMap((word) => expander.fields(word)) ?? world.variables.get('@') ?? unknown;
          const round = (from: readonly World[], value: string) =>
            this.#body(
              node.body,
              from.map((each) => withVariables(each, [[node.name.value, [value]]])),
              streams,
            );
          const rounds = values.length > MAX_ROUNDS ? [...values.slice(0, MAX_ROUNDS), ...unknown] : values;
          return unsure(
            rounds.reduce<readonly World[]>(
              (from, value) => (isKnown(value) ? round(from, value) : this.#loop(from, (each) => round(each, value))),
              [world],
            ),
          );
        });
      case 'While':
        return this.#loop(worlds, (from) => this.#body(node.body, run(node.clause, from), streams));
      case 'ArithmeticFor': {
        const parts = [node.initialize, node.test, node.update].filter((part) => part !== undefined);
        const counting = parts.reduce((from, part) => this.#count(part, from, streams), worlds);
        return this.#loop(counting, (from) => this.#body(node.body, from, streams));
      }
      case 'Function':
        this.#functions.set(node.name.value, [...(this.#functions.get(node.name.value) ?? []), node.body]);
        return worlds;
      case 'Redirected':
        return worlds.flatMap((world) => {
          const redirects = redirectsOf(node.redirects, this.#expander(world, streams), (words) =>
            this.#call(words, world),
          );
          const after = this.#run(node.command, [world], { input: redirects.input ?? streams.input, printed: [] });
          redirects.finish(undefined);
          streams.printed.push(undefined);
          return after;
        });
      case 'Command':
        return worlds.flatMap((world) => this.#command(node, { ...world, ok: undefined }, streams));
      case 'ArithmeticCommand':
        return unsure(this.#count(node, worlds, streams));
      default:
        this.#scan(node, worlds, streams);
        return unsure(worlds);
    }
  }

  #scan(node: SyntaxNode, worlds: readonly World[], streams: Streams): void {
    for (const world of worlds) this.#expander(world, streams).scan(node);
    streams.printed.push(undefined);
  }

  /** Arithmetic may assign a number to any variable that it names. */
  #count(node: SyntaxNode, worlds: readonly World[], streams: Streams): readonly World[] {
    this.#scan(node, worlds, streams);
    const names = Array.from(JSON.stringify(node).matchAll(/"value":"([a-z_]\w*)"/gi), ([, name]) => name as string);
    const { unknowns } = this.#found;
    return worlds.map((world) => {
      const counted = (name: string) => {
        const before = unknowns.filled(world.variables.get(name)?.[0] ?? '', ({ like = '?' }) => like);
        return unknowns.add({ source: `$${name}`, ...(/^\d*$/.test(before) && { like: '0' }) });
      };
      return withVariables(
        world,
        names.map((name) => [name, [counted(name)]]),
      );
    });
  }

  /** A loop's or a function's. */
  #body(body: SyntaxNode, worlds: readonly World[], streams: Streams): World[] {
    const left = this.#left.length;
    const ends = this.#run(body, worlds, streams);
    return merged([...ends, ...this.#left.slice(left)], this.#found.unknowns);
  }

  /** Any number of rounds: the first two, and then one in which whatever still changes is unknown. */
  #loop(worlds: readonly World[], round: (from: readonly World[]) => World[]): World[] {
    const first = round(worlds);
    const second = round(first);
    const later = second.length > 0 ? round([blurred([...first, ...second], this.#found.unknowns)]) : [];
    return [...worlds, ...first, ...later].map((world) => ({ ...world, ok: undefined }));
  }

  #assigned(world: World, { name, value, append, index }: Assignment, streams: Streams): World {
    const expander = this.#expander(world, streams);
    const before = world.variables.get(name) ?? [this.#found.unknowns.add({ source: `$${name}` })];
    if (index) expander.scan(index);
    const values =
      value.type === 'Word' ? [expander.text(value)] : value.elements.flatMap((word) => expander.fields(word));
    if (values.some(hidesCode)) this.#call([`${name}=`], world).unreadable();
    const added = value.type === 'Word' ? [`${before[0] ?? ''}${values[0]}`] : [...before, ...values];
    this.#found.spend(world.variables.size + (append ? added.join().length : 0));
    return withVariables(world, [
      [name, index ? [this.#found.unknowns.add({ source: `$${name}` })] : append ? added : values],
    ]);
  }

  #command(node: Command, world: World, streams: Streams): readonly World[] {
    const expander = this.#expander(world, streams);
    let declared = world;
    const given = [...(node.name ? [node.name] : []), ...node.args].flatMap((arg) => {
      if (arg.type === 'Word') return expander.fields(arg);
      declared = this.#assigned(declared, arg, streams);
      const values = declared.variables.get(arg.name) ?? [];
      return values.length === 1 ? `${arg.name}=${values[0]}` : arg.name;
    });
    const redirects = redirectsOf(node.redirects, expander, (words) => this.#call(words, world));
    const input = redirects.input ?? streams.input;
    const assigned = node.prefix.reduce(
      (each, prefix) => (prefix.type === 'Assignment' ? this.#assigned(each, prefix, streams) : each),
      world,
    );
    const words = /^(builtin|command)$/.test(given[0] ?? '') && builtinFor(given.slice(1)) ? given.slice(1) : given;
    const [name] = words;
    if (EVALUATES.test(name ?? '') && words.some(hidesCode)) this.#call(words, world).unreadable();
    const bodies = this.#functions.get(name ?? '');
    const builtin = builtinFor(words);
    let output: string | undefined = '';
    let after: readonly World[] = [world];
    if (name === undefined) {
      after = [assigned];
      if (input && !redirects.isDiverted) output = undefined;
    } else if (builtin) {
      const call = this.#call(words, world, input);
      after = builtin(call, declared);
      if (redirects.mayFail) after = [...after, world];
      call.does('compute');
    } else if (/^(break|continue|return)$/.test(name)) this.#left.push(world);
    else if (!bodies || programNamed(name)) {
      // A definition in a branch or a subshell may not have run, so a known program of that name is read as well.
      output = this.start({ words, cwd: world.cwd, variables: assigned.variables, input });
      // Should it fail after all, so does a `cd` into that folder.
      if (name === 'mkdir' && words[1] === '-p' && !redirects.mayFail) after = [{ ...world, ok: true }];
    }
    if (bodies) {
      const inside = withVariables(assigned, [['@', words.slice(1)]]);
      // A body may itself start the program whose name it has.
      this.#functions.delete(name as string);
      const ends = bodies.flatMap((body) => this.#body(body, [inside], { input, printed: [] }));
      this.#functions.set(name as string, bodies);
      const outer = world.variables.get('@') ?? [];
      after = [...after, ...ends.map((end) => ({ ...withVariables(end, [['@', outer]]), ok: undefined }))];
      output = undefined;
    }
    if (name === 'cat' && input && !this.#found.workspace.isConfined && showsSecret(this.#found, input.text)) {
      this.#call(words, world).does('read', 'secrets');
    }
    redirects.finish(output);
    if (!builtin) streams.printed.push(redirects.isDiverted ? '' : output);
    return after;
  }
}
