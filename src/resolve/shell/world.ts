/** One state that the shell may be in. A command that branches is read once for each. */
import type { Unknowns } from './unknown.ts';

const MAX_WORLDS = 8;

export interface World {
  /** Undefined if it cannot be told. */
  readonly cwd: string | undefined;
  /** Those that the command itself has set, each as a list. `@` holds a function's arguments. */
  readonly variables: ReadonlyMap<string, readonly string[]>;
  /** Whether the last command succeeded, where that is certain. */
  readonly ok?: boolean | undefined;
}

export const withVariables = (world: World, values: readonly (readonly [string, readonly string[]])[]): World =>
  values.length === 0 ? world : { ...world, variables: new Map([...world.variables, ...values]) };

/** One world that covers them all: whatever was assigned in only some of them is unknown in it. */
export function blurred(worlds: readonly World[], unknowns: Unknowns): World {
  const [first] = worlds as [World];
  const names = new Set(worlds.flatMap(({ variables }) => [...variables.keys()]));
  const variables = Array.from(names, (name): [string, readonly string[]] => {
    const value = first.variables.get(name);
    const isShared = value && worlds.every((world) => world.variables.get(name) === value);
    return [name, isShared ? value : [unknowns.add({ source: `$${name}` })]];
  });
  return { cwd: worlds.every(({ cwd }) => cwd === first.cwd) ? first.cwd : undefined, variables: new Map(variables) };
}

export function merged(worlds: readonly World[], unknowns: Unknowns): World[] {
  const distinct: World[] = [];
  for (const world of worlds) {
    const index = distinct.findIndex(({ cwd, variables }) => cwd === world.cwd && variables === world.variables);
    if (index < 0) distinct.push(world);
    else if (distinct[index]?.ok !== world.ok) distinct[index] = { ...world, ok: undefined };
  }
  return distinct.length > MAX_WORLDS ? [blurred(distinct, unknowns)] : distinct;
}
