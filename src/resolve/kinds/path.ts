/** `{ path: ARGUMENT }`: a file or folder, with its links followed. */
import { isAbsolute, posix, sep } from 'node:path';
import * as z from 'zod';
import { resourceAt } from '../../core/grants/resource.ts';
import type { Layout, Resolver, Scope } from '../../core/request/resolver.ts';
import { argumentPath, strict } from '../../util/fields.ts';
import { type JsonObject, valueAt } from '../../util/json.ts';
import { type FileUse, type Located, locatePath } from '../file.ts';
import { toHost, toServer } from '../mounts.ts';
import { absolutePath, isFolder, realPath } from '../paths.ts';
import { locatorOptions, resolverOf } from './locator.ts';
import { listOptions } from './options.ts';

const entry = strict({
  path: argumentPath,
  base: z.string().optional(),
  from: argumentPath.optional(),
  keep: z.boolean().optional(),
  deep: z.boolean().optional(),
  becomes_base: z.boolean().optional(),
  ...listOptions,
  ...locatorOptions,
});

/** A path as a server takes it. One in a container is judged where it lies on this machine. */
export function locateFor(layout: Layout | undefined, text: string, use: FileUse): Located {
  if (!layout?.mounts) return locatePath(text, use);
  const { mounts, service } = layout;
  // The server's home folder is not known, and it is not this account's.
  const isPlaced = !text.startsWith('~') && (use.base !== undefined || /^(\/|file:)/i.test(text));
  const written = isPlaced ? absolutePath(text, use.base) : text;
  const host = isPlaced ? toHost(mounts, written) : undefined;
  if (host === undefined) {
    const names = posix.normalize(written).split('/').filter(Boolean);
    return { value: text, resources: [resourceAt(['mcp:', service, 'files', ...names])], isForeign: true };
  }
  const { value, resources } = locatePath(host, use);
  // A link that leaves the mounts leads somewhere else for the server than it does here.
  const inside = value === host ? written : toServer(mounts, value);
  return { value: inside ?? written, resources, isForeign: inside === undefined };
}

/** Where a call's relative paths start, as the server names it. */
export const baseOf = (layout: Layout | undefined, { memory }: Scope): string | undefined =>
  memory?.base ?? layout?.base;

/** A server that gets the text as it was written may read `~` and `file:` as names, and follow a link before a `..`. */
function locateAsWritten(layout: Layout | undefined, text: string, use: FileUse): Located {
  const literal = isAbsolute(text) || use.base === undefined ? text : `${use.base}${sep}${text}`;
  const readings = [text, literal].map((each) => locateFor(layout, each, use));
  if (isAbsolute(literal) && literal.split(/[/\\]/).includes('..')) {
    if (layout?.mounts) throw new RangeError('has a .. segment');
    readings.push(locatePath(realPath(literal), use));
  }
  const resources = new Map(readings.toReversed().flatMap((each) => each.resources.map((one) => [one.uri, one])));
  return { value: text, resources: [...resources.values()], isForeign: readings.some((each) => each.isForeign) };
}

function pathResolver(stated: z.output<typeof entry>, layout?: Layout): Resolver {
  const { path: argument, base, from, becomes_base: becomesBase, ...options } = stated;
  // What is part of a text, or starts from another argument, cannot be given back as an absolute path.
  const keep = Boolean(stated.keep || from || stated.split || stated.pick);
  const start = (args: JsonObject, scope: Scope): string | undefined => {
    const own = base ?? baseOf(layout, scope);
    const other = from && valueAt(args, from);
    return typeof other === 'string' && other !== ''
      ? locateFor(layout, other, { base: own, ownFiles: [] }).value
      : own;
  };
  const resolver = resolverOf({
    kind: 'path',
    argument,
    start,
    shape: { parts: layout?.mounts ? [] : ['file:', ''], deep: true },
    locate: (text, use) => (keep ? locateAsWritten : locateFor)(layout, text, use),
    ...options,
    keep,
  });
  return {
    ...resolver,
    reads: from ? [argument, from] : [argument],
    picks: stated.pick,
    withFolders: (absolute, given) => pathResolver({ ...stated, base: base && absolute(base) }, given),
    learn(memory, args, reply) {
      const text = valueAt(args, argument);
      if (!becomesBase || !reply?.isSuccess || typeof text !== 'string') return;
      const folder = absolutePath(text, memory.base ?? layout?.base ?? sep);
      if (layout?.mounts || isFolder(folder)) memory.base = folder;
    },
  };
}

export const path = entry.transform((stated) => pathResolver(stated));
