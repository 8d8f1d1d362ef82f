/** `{ git: WORDS }`: the git command that a tool stands for. It gets the verdict that it would get in a shell. */

import * as z from 'zod';
import { VERBS } from '../../core/grants/verbs.ts';
import { commandResource, quoteWord } from '../../core/request/command.ts';
import type { Effect, Layout, Resolver, Scope } from '../../core/request/resolver.ts';
import { invalidArgument, isVariable, parsePieces, readArgument } from '../../core/request/template.ts';
import { argumentPath, reading, strict } from '../../util/fields.ts';
import { isInert, settingsIn } from '../../util/git-settings.ts';
import { isList, type JsonObject, stringOf, valueAt } from '../../util/json.ts';
import { ownFilesFor, traitsOfFiles } from '../file.ts';
import { toHost } from '../mounts.ts';
import { pathOfSegments } from '../paths.ts';
import { readCommand } from '../shell/read.ts';
import { conditional, entryOptions, sortedVerbs } from './options.ts';
import { baseOf, locateFor } from './path.ts';

/** `force?--force` is there if the argument `force` is, `!force?-n` if it is not, and `mode=drop?drop` if `mode` has that value. */
function parseWord(text: string) {
  const [, not, name, value, word = ''] = /^(?:(!)?(\w+)(?:=([\w-]+))?\?)?(.*)$/s.exec(text) ?? [];
  return { not, name, value, pieces: parsePieces(word) };
}

type Word = ReturnType<typeof parseWord>;

const entry = strict({
  git: z.string().transform(reading((text) => text.trim().split(/\s+/).map(parseWord))),
  in: argumentPath,
  ...entryOptions,
});

/** A word whose argument is absent is left out, and one that is only a list gives a word for each item. */
function fill({ not, name, value, pieces }: Word, args: JsonObject): string[] {
  const given = name === undefined || valueAt(args, [name]);
  const isMet = value === undefined ? Boolean(isList(given) ? given.length : given) : given === value;
  if (isMet === Boolean(not)) return [];
  const parts = pieces.map((piece) => (isVariable(piece) ? (valueAt(args, piece.path) ?? '') : piece));
  const [first] = parts;
  if (parts.length === 1 && isList(first)) return first.map(stringOf);
  return parts.includes('') ? [] : [parts.map(stringOf).join('')];
}

/** A server runs outside any sandbox, and a coding agent can make a repository whose settings name a program. */
function codeOfRepository(folder: string, { hasCodingAgent, workspace }: Scope): Effect[] {
  const placeOf = (cwd?: string) => workspace.git(['rev-parse', '--path-format=absolute', '--git-common-dir'], cwd);
  if (!hasCodingAgent || settingsIn(folder, 'local').every(isInert) || placeOf(folder) === placeOf()) return [];
  return [{ verbs: ['execute'], resources: [commandResource(['git', '-C', folder])], traits: ['unreadable'] }];
}

function gitResolver(stated: z.output<typeof entry>, layout?: Layout): Resolver {
  const { git: words, in: argument } = stated;
  const verbs = sortedVerbs(stated.verbs) ?? ['read'];
  const named = words.flatMap(({ pieces }) => pieces.filter(isVariable).map(({ path }) => path));
  const resolver: Resolver = {
    kind: 'git',
    reads: [argument, ...named],
    verbs,
    finds: VERBS,
    shape: { parts: [], deep: true },
    ifMissing: 'default',
    resolve(args, scope) {
      const text = valueAt(args, argument) ?? '.';
      if (typeof text !== 'string') throw invalidArgument(argument, 'must be text');
      const use = { base: baseOf(layout, scope), ownFiles: ownFilesFor(verbs, scope) };
      const { value, resources, isForeign } = readArgument(argument, () => locateFor(layout, text || '.', use));
      for (const { uri } of resources) scope.count(uri);
      const rewrites = [{ path: argument, value }];
      if (isForeign) return { effects: [{ verbs, resources, traits: ['outside', 'unreadable'] }], rewrites };

      const onHost = (word: string) => (layout?.mounts && word.startsWith('/') && toHost(layout.mounts, word)) || word;
      const line = ['git', ...words.flatMap((word) => fill(word, args))].map(onHost).map(quoteWord).join(' ');
      const folder = pathOfSegments(resources[0]?.segments ?? []);
      const effects = [...readCommand(line, folder, scope).effects, ...codeOfRepository(folder, scope)];
      // Without a coding agent, it is the grant that keeps a call in its folders.
      const granted = (effect: Effect): Effect =>
        scope.hasCodingAgent || effect.resources.some(({ segments }) => segments[0] !== 'file:')
          ? effect
          : { ...effect, traits: effect.traits?.filter((trait) => trait !== 'outside') };
      const own = { verbs, resources, traits: traitsOfFiles(verbs, resources, scope) };
      return { effects: [own, ...effects.map(granted)], rewrites, summary: scope.workspace.mask(line) };
    },
  };
  return { ...conditional(resolver, stated), withFolders: (_, given) => gitResolver(stated, given) };
}

export const git = entry.transform((stated) => gitResolver(stated));
