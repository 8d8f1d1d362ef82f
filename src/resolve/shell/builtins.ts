/** The commands that change the shell itself. */
import { resolve } from 'node:path';
import { isFolder, isWithin } from '../paths.ts';
import type { Invocation } from './invocation.ts';
import { printsEnvironment } from './programs/system.ts';
import { isKnown } from './unknown.ts';
import { type World, withVariables } from './world.ts';

/** Gives the states that the shell may be in afterwards. */
type Builtin = (call: Invocation, world: World) => World[];

/** The folders that `pushd` has left, under a name that no variable can have. */
const STACK = 'pushd stack';

function enter(call: Invocation, world: World, word: string | undefined): World[] {
  const isSearched = world.variables.has('CDPATH') && !/^[./]/.test(word ?? '');
  const isLogical = word !== undefined && isKnown(word) && world.cwd !== undefined && !call.options().has('-P');
  const cwd = word === undefined || isSearched ? undefined : isLogical ? resolve(world.cwd, word) : call.path(word);
  const left = withVariables(world, [['OLDPWD', [world.cwd ?? call.found.unknowns.add({ source: '$OLDPWD' })]]]);
  const entered = { ...left, cwd, ok: true };
  const { folders, changed } = call.found;
  const isThere = cwd !== undefined && (isFolder(cwd) || folders.has(cwd));
  const isSure = isThere && call.args.length < 2 && ![...changed].some((path) => isWithin(path, cwd));
  return isSure ? [entered] : [entered, { ...world, ok: false }];
}

const forget = (call: Invocation, world: World, names: readonly string[], value?: string): World[] => [
  withVariables(
    world,
    names.map((name) => [name, [value ?? call.found.unknowns.add({ source: `$${name}` })]]),
  ),
];

const declare: Builtin = (call, world) => {
  const options = call.options();
  if (options.operands.length === 0 && !options.has('-f -F')) printsEnvironment(call);
  else if (options.has('-p')) printsEnvironment(call, options.operands);
  // A name that refers to another would make every later assignment a guess.
  if (options.has('-n') && call.name !== 'export') call.unreadable();
  const assigned = options.operands.flatMap((word): [string, string[]][] => {
    const [, name, value = ''] = /^(\w+)=(.*)$/s.exec(word) ?? [];
    return name ? [[name, [options.has('-l -u -i') ? call.found.unknowns.add({ source: `$${name}` }) : value]]] : [];
  });
  return [withVariables(world, assigned)];
};

const readLines: Builtin = (call, world) => {
  const options = call.options({ values: '-a -d -n -N -p -t -u -i' });
  const names = [...options.operands, ...options.all('-a')];
  const isName = names.length === 1 && call.found.unknowns.whole(call.text ?? '')?.among;
  return forget(
    call,
    world,
    names.length > 0 ? names : ['REPLY', 'MAPFILE'],
    isName ? call.text?.trimEnd() : undefined,
  );
};

const BUILTINS: Record<string, Builtin> = {
  cd(call, world) {
    const [word = world.variables.get('HOME')?.[0] ?? call.workspace.home] = call.options().operands;
    return enter(call, world, word === '-' ? world.variables.get('OLDPWD')?.[0] : word);
  },
  pushd(call, world) {
    const stack = [world.cwd ?? call.found.unknowns.add({ source: '$PWD' }), ...(world.variables.get(STACK) ?? [])];
    const word = call.args.length === 1 && !/^[+-]/.test(call.args[0] as string) ? call.args[0] : undefined;
    return enter(call, world, word).map((next) => (next.ok ? withVariables(next, [[STACK, stack]]) : next));
  },
  popd(call, world) {
    const [last, ...rest] = world.variables.get(STACK) ?? [];
    return enter(call, withVariables(world, [[STACK, rest]]), call.args.length === 0 ? last : undefined);
  },
  export: declare,
  declare,
  typeset: declare,
  local: declare,
  readonly: declare,
  read: readLines,
  mapfile: readLines,
  readarray: readLines,
  unset: (call, world) => forget(call, world, call.options().operands, ''),
  getopts: (call, world) => forget(call, world, [...call.args.slice(1, 2), 'OPTARG']),
  let: (call, world) => forget(call, world, call.args.join(' ').match(/[a-z_]\w*/gi) ?? []),
  shift: (call, world) => forget(call, world, ['@']),
  shopt: (call, world) => forget(call, world, call.args.includes('dotglob') ? ['BASHOPTS'] : []),
  set(call, world) {
    if (call.args.length === 0) printsEnvironment(call);
    const { operands, dashes } = call.options({ values: '-o', stops: true });
    const isList = dashes !== undefined || (operands.length > 0 && !operands[0]?.startsWith('+'));
    return [isList ? withVariables(world, [['@', operands]]) : world];
  },
  exit: (call, world) => (call.args.length > 1 ? [world] : []),
};

export function builtinFor([name = '', flag]: readonly string[]): Builtin | undefined {
  if (name === 'printf' && flag === '-v') return (call, world) => forget(call, world, call.args.slice(1, 2));
  return Object.hasOwn(BUILTINS, name) ? BUILTINS[name] : undefined;
}
