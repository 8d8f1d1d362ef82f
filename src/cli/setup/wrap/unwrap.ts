import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { type Config, loadShared } from '../../../deployment/config/config.ts';
import { nodeAt, put, sourceAt, splice } from '../jsonc.ts';
import type { Slot } from './client-entry.ts';
import { type Entry, entriesOf, gatewayOf, type Rewrite, rewrite } from './client-file.ts';
import { blanked, forget, type Original, originalsOf, rebuilt, skeletonOf } from './originals.ts';
import { strayArguments } from './strays.ts';

/** One entry's change, and how to show it without its secrets. */
export interface Change extends Rewrite {
  readonly shown: readonly [before: string, after: string];
}

/** Hides the values of an entry's `env`, and those at `slots`. */
export function masked(source: string, slots: readonly Slot[] = []): string {
  const keys = nodeAt(source, ['env'])?.children?.map(({ children }) => ['env', children?.[0]?.value]) ?? [];
  return blanked(source, [...keys, ...slots.map(({ path }) => path)]);
}

/** The entries that `wrap` wrote, as they were. `nearby` stands in for a configuration that has moved. */
export function planUnwrap(file: string, nearby: string): { changes: Change[]; apply(): void } {
  const configs = new Map<string, Config>();
  const changes = entriesOf(file).flatMap((entry): Change[] => {
    const gateway = gatewayOf(entry);
    if (!gateway) return [];
    const config = configs.get(gateway.config) ?? configFor(file, [gateway.config, resolve(nearby)]);
    configs.set(gateway.config, config);
    const { service } = gateway;
    const originals = originalsOf(config, file);
    const original = originals ? originals.find((each) => each.service === service) : rebuilt(entry, config, service);
    if (!original) return [];
    const source = withStrays(restored(entry.source, original), entry);
    return [{ entry, source, shown: [masked(entry.source), masked(source, original.slots)] }];
  });
  const apply = () => {
    rewrite(file, changes);
    for (const config of configs.values()) forget(config, file);
  };
  return { changes, apply };
}

/** A broken or deleted configuration must not keep anyone from leaving, so the state beside it is enough. */
function configFor(file: string, [named, nearby]: readonly [string, string]): Config {
  const beside = (path: string) => ({
    ...loadShared({ state: join(dirname(path), '.procura') }),
    folder: dirname(path),
  });
  const withRecord = [named, nearby].map(beside).find((config) => originalsOf(config, file));
  return withRecord ?? loadShared(existsSync(named) || !existsSync(nearby) ? named : nearby);
}

function restored(current: string, { before, after, slots }: Original): string {
  const now = ({ variable }: Slot) => sourceAt(current, ['env', variable]);
  const original = slots
    .filter(({ path }) => path.length > 0)
    .reduce((text, slot) => put(text, slot.path, now(slot) ?? `"\${${slot.variable}}"`), before);
  if (skeletonOf(current, slots) === after) return original;

  // The entry was edited, so only what `wrap` did to it is undone.
  let text = current;
  for (const key of ['url', 'headers', 'oauth', 'auth', 'command', 'args', 'type'])
    text = put(text, [key], sourceAt(original, [key]));
  for (const slot of slots.filter(({ path, variable }) => path.join('.') !== `env.${variable}`)) {
    if (slot.path[0] === 'env') text = put(text, slot.path, now(slot));
    text = put(text, ['env', slot.variable], undefined);
  }
  const isLeftOver = nodeAt(text, ['env'])?.children?.length === 0 && !nodeAt(before, ['env']);
  return isLeftOver ? put(text, ['env'], undefined) : text;
}

/** Arguments that were added after wrapping, and that the gateway does not take, were meant for the server. */
function withStrays(text: string, entry: Entry): string {
  const strays = strayArguments(entry).map((index) => sourceAt(entry.source, ['args', index]));
  if (strays.length === 0 || !nodeAt(text, ['command'])) return text;
  const last = nodeAt(text, ['args'])?.children?.at(-1);
  const added = strays.join(', ');
  return last ? splice(text, last.offset + last.length, 0, `, ${added}`) : put(text, ['args'], `[${added}]`);
}
