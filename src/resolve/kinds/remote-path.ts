/** `{ remote_path: ARGUMENT, under: TEMPLATE }`: a file that is judged by its name, since it is not known to be here. */
import * as z from 'zod';
import { MAX_SEGMENTS, resourceAt, type Segments } from '../../core/grants/resource.ts';
import type { Resolver, Scope } from '../../core/request/resolver.ts';
import { invalidArgument, readArgument } from '../../core/request/template.ts';
import { argumentPath, reading, strict } from '../../util/fields.ts';
import { isList, stringOf, valueAt } from '../../util/json.ts';
import { fold } from '../../util/text.ts';
import { ownFilesFor, startsWith } from '../file.ts';
import { fileSegments } from '../paths.ts';
import { fillTemplate, parseTemplate } from './template.ts';

const entry = strict({
  remote_path: argumentPath,
  under: z.string().transform(reading(parseTemplate)),
  shared: z.boolean().default(false),
});

/** Nothing says where a path starts there, so `..` can only take back a name of the path itself. */
function namesIn(path: string): string[] {
  const names: string[] = [];
  for (const name of path.split(/[/\\]/)) {
    if (name === '..') names.pop();
    else if (name !== '' && name !== '.') names.push(name);
  }
  if (names.length > MAX_SEGMENTS) throw new RangeError(`has more than ${MAX_SEGMENTS} segments`);
  return names;
}

/** Whether the names could be those of one of Procura's files, with the project mounted anywhere. */
function couldBeOwn(names: readonly string[], scope: Scope): boolean {
  const root = fileSegments(scope.workspace.root).map(fold);
  const folded = names.map(fold);
  return ownFilesFor(scope.tool.verbs, scope)
    .map((own) => own.slice(startsWith(own, root) ? root.length : 2))
    .some((own) => own.length > 0 && folded.some((_, at) => own.every((name, index) => name === folded[at + index])));
}

export const remotePath = entry.transform(
  ({ remote_path: argument, under, shared }): Resolver => ({
    kind: 'remote_path',
    reads: [argument, ...under.variables.map(({ path }) => path)],
    shape: { ...under.shape, deep: true },
    ifMissing: 'default',
    resolve(args, scope) {
      const value = valueAt(args, argument) ?? '';
      const paths = isList(value) && value.length > 0 ? value : [isList(value) ? '' : value];
      // Such a path leaves whatever folder the server was meant to stay in.
      const leaves = shared && paths.some((path) => /^[/\\~]|^\w+:|(^|[/\\])\.\.([/\\]|$)/.test(stringOf(path)));
      const resources = fillTemplate(under, args).flatMap((folder) =>
        paths.map((path) => {
          if (typeof path !== 'string') throw invalidArgument(argument, 'must be text, or a list of texts');
          const names = readArgument(argument, () => namesIn(path));
          const resource = readArgument(argument, () => resourceAt([...folder, ...names] as Segments));
          scope.count(resource.uri);
          const isOwn = shared && couldBeOwn(names, scope);
          return isOwn
            ? { ...resource, forbidden: "may be Procura's own configuration, policy, keys or store" }
            : resource;
        }),
      );
      return {
        effects: [{ verbs: scope.tool.verbs, resources, ...(leaves && { traits: ['outside'] }) }],
        rewrites: [],
      };
    },
  }),
);
