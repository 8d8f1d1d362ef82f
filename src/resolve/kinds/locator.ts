/** What paths and URLs share: one argument, with a text or a list of texts, each of which names resources. */

import { lstatSync } from 'node:fs';
import * as z from 'zod';
import type { Pattern, Resource } from '../../core/grants/resource.ts';
import type { Verb } from '../../core/grants/verbs.ts';
import type { Resolver, Scope, Trait } from '../../core/request/resolver.ts';
import { invalidArgument, readArgument } from '../../core/request/template.ts';
import { isList, isObject, type Json, type JsonObject, valueAt } from '../../util/json.ts';
import { changeIn, changesScripts, isManifest } from '../edits.ts';
import { type FileUse, type Located, onlyReads, ownFilesFor, traitsOfFiles } from '../file.ts';
import { isWithin, pathOfSegments } from '../paths.ts';
import { conditional, entryOptions, itemsOf, sortedVerbs } from './options.ts';

export const locatorOptions = {
  default: z.string().optional(),
  optional: z.boolean().optional(),
  ...entryOptions,
};

interface Locator extends z.output<z.ZodObject<typeof locatorOptions>> {
  readonly kind: string;
  readonly argument: readonly string[];
  /** Where a relative path starts. */
  readonly start?: (args: JsonObject, scope: Scope) => string | undefined;
  /** The tool receives the argument as it was written. */
  readonly keep?: boolean | undefined;
  /** The tool works on all that is below a folder. */
  readonly deep?: boolean | undefined;
  readonly split?: boolean | undefined;
  readonly pick?: string | undefined;
  readonly shape: Pattern | undefined;
  readonly locate: (text: string, use: FileUse, scope: Scope) => Located;
}

export function resolverOf({ kind, argument, start, shape, locate, ...stated }: Locator): Resolver {
  const own = sortedVerbs(stated.verbs);
  const resolver: Resolver = {
    kind,
    reads: [argument],
    verbs: own,
    shape,
    ifMissing: stated.optional ? 'skip' : stated.default === undefined ? 'refuse' : 'default',
    resolve(args, scope) {
      const { tool, count } = scope;
      const hasParent = isObject(valueAt(args, argument.slice(0, -1)));
      const given = stated.split || stated.pick ? itemsOf(args, argument, stated) : valueAt(args, argument);
      // To a server that is left to read it, an empty text is one that was left out.
      const value = (stated.keep && given === '' ? undefined : given) ?? (hasParent ? stated.default : undefined);
      if (value === undefined || (isList(value) && value.length === 0)) {
        if (stated.optional) return { effects: [], rewrites: [] };
        throw invalidArgument(argument, value ? 'is an empty list' : 'is missing');
      }
      const verbs = own ?? tool.verbs;
      const use = {
        base: readArgument(argument, () => start?.(args, scope)),
        ownFiles: ownFilesFor(verbs, scope),
        removes: verbs.includes('delete'),
        carriesFolders: stated.deep ?? carriesFolders(tool),
      };
      const resources: Resource[] = [];
      let isForeign = false;
      const check = (text: Json): string => {
        if (typeof text !== 'string') throw invalidArgument(argument, 'must be text, or a list of texts');
        const located = readArgument(argument, () => locate(text, use, scope));
        isForeign ||= located.isForeign === true;
        for (const { uri } of located.resources) count(uri);
        resources.push(...located.resources);
        return located.value;
      };
      const checked = isList(value) ? Object.freeze(value.map(check)) : check(value);
      const traits: Trait[] = isForeign
        ? ['outside']
        : (traitsOfMove(verbs, args, scope) ?? traitsOf(verbs, resources, args, scope));
      return {
        effects: [{ verbs, resources, ...(traits.length > 0 && { traits }) }],
        rewrites: stated.keep ? [] : [{ path: argument, value: checked }],
      };
    },
  };
  return conditional(resolver, stated);
}

function traitsOf(verbs: readonly Verb[], resources: readonly Resource[], args: JsonObject, scope: Scope): Trait[] {
  const traits = traitsOfFiles(verbs, resources, scope);
  const writes = !onlyReads(verbs) && !verbs.includes('delete');
  const runsLater = ({ segments }: Resource) =>
    segments[0] === 'file:' && changesScripts(pathOfSegments(segments), changeIn(args));
  return writes && resources.some(runsLater) ? [...traits, 'runs_later'] : traits;
}

/** A move within the project onto a free name loses nothing. Undefined for any other call. */
function traitsOfMove(verbs: readonly Verb[], args: JsonObject, scope: Scope): Trait[] | undefined {
  const { tool, hasCodingAgent, workspace } = scope;
  const ends = tool.resources.filter(({ kind }) => kind === 'path');
  if (verbs.join() !== 'create,delete' || ends.length !== 2 || tool.resources.length !== 2) return undefined;
  // Each end is resolved alone, so that it does not ask for the other in turn.
  const alone = (end: Resolver) => ({
    ...scope,
    tool: { ...tool, verbs, resources: [end] },
    hasCodingAgent: false,
    count() {},
  });
  const named = ends.map((end) => end.resolve(args, alone(end)).effects[0]);
  const hasList = ends.some(({ reads: [argument = []] }) => isList(valueAt(args, argument)));
  if (hasList || named.some((effect) => effect?.traits?.includes('outside'))) return undefined;
  const paths = named.flatMap((effect) => (effect?.resources[0] ? pathOfSegments(effect.resources[0].segments) : []));
  // Whichever end is the free one, nothing is overwritten: a move from a free name fails.
  const free = paths.filter((path) => !isTaken(path));
  if (paths.length !== 2 || free.length !== 1) return undefined;
  // Without a coding agent, it is the grant that keeps both ends in their folders.
  if (hasCodingAgent && !paths.every((path) => isWithin(workspace.root, path))) return undefined;
  return free.some(isManifest) ? ['recoverable', 'runs_later'] : ['recoverable'];
}

function isTaken(path: string): boolean {
  try {
    return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
  } catch {
    return true;
  }
}

function carriesFolders({ verbs, resources }: Scope['tool']): boolean {
  const has = (verb: Verb) => verbs.includes(verb);
  const copies = resources.length > 1 && (has('create') || has('update'));
  return copies || has('delete') || has('change_privilege');
}
