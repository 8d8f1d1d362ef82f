/** Guesses from a tool's schema which of its arguments are paths and URLs. */

import { isList, isObject, type Json, type JsonObject, valueAt } from '../../util/json.ts';
import { namesElsewhere, namesPath, speaksOfFiles, wantsRelative, wordsOf } from './words.ts';

const MAX_DEPTH = 3;
const MAX_ARGUMENTS = 1000;

export interface Argument {
  /** Dotted, as a declaration names it. */
  readonly name: string;
  /** The last part of its name, in snake case. */
  readonly word: string;
  /** The name of the object that holds it, with its dot. */
  readonly parent: string;
  readonly schema: JsonObject;
  readonly isRequired: boolean;
}

/** Looks through a local `$ref`, and through the `anyOf` with null that makes a value optional. */
function plain(given: Json | undefined, root: JsonObject): JsonObject {
  if (!isObject(given)) return {};
  const forms = [given.anyOf, given.oneOf, given.allOf].find(isList)?.filter(isObject) ?? [];
  const schema = { ...forms.find(({ type }) => type !== 'null'), ...given };
  const target = typeof schema.$ref === 'string' ? valueAt(root, schema.$ref.split('/').slice(1)) : undefined;
  return isObject(target) ? { ...target, ...schema } : schema;
}

/** The arguments of a schema, and the members of those that are objects. */
export function argumentsOf(schema: JsonObject, root = schema): Argument[] {
  const found: Argument[] = [];
  const visit = ({ properties, required }: JsonObject, parent: string, isPresent: boolean, depth: number) => {
    for (const [key, given] of Object.entries(isObject(properties) ? properties : {})) {
      if (!/^[^.]+$/.test(key) || found.length >= MAX_ARGUMENTS) continue;
      const member = plain(given, root);
      const isRequired = isPresent && isList(required) && required.includes(key);
      const items = member.items === undefined ? undefined : { items: plain(member.items, root) };
      found.push({
        name: parent + key,
        word: wordsOf(key).join('_'),
        parent,
        schema: { ...member, ...items },
        isRequired,
      });
      if (depth < MAX_DEPTH) visit(member, `${parent}${key}.`, isRequired, depth + 1);
    }
  };
  visit(plain(schema, root), '', true, 1);
  return found;
}

const isOfType = (schema: Json | undefined, ...types: string[]): boolean =>
  isObject(schema) && [schema.type].flat().some((type) => types.includes(String(type)));

/** Free text, or a list of it. */
export const isText = ({ schema }: Argument): boolean =>
  [schema, schema.items].some((each) => isObject(each) && isOfType(each, 'string') && !each.enum && !each.const);

const said = ({ schema }: Argument): string => (typeof schema.description === 'string' ? schema.description : '');

export const isUrl = (argument: Argument): boolean =>
  isText(argument) &&
  (/(^|_)(urls?|href)$/.test(argument.word) ||
    [argument.schema, argument.schema.items].some((each) => isObject(each) && /^ur[il]$/.test(String(each.format))));

/** The arguments that look like paths, and whether they are paths of the machine that the server runs on. */
export function pathsAmong(all: readonly Argument[], about: string): { paths: Argument[]; areLocal: boolean } {
  const onFiles = speaksOfFiles(about);
  const paths = all.filter((each) => isText(each) && !isUrl(each) && namesPath(each.word, onFiles));
  const isRelative = paths.some((each) => wantsRelative(each.word, said(each)));
  return { paths, areLocal: !isRelative && !all.some(({ word }) => namesElsewhere(word)) };
}

const OTHER_MACHINE = /(^|_)(ssh|remote|host|hostname|server|container|pod|instance|device|sandbox|vm|connection)(_|$)/;

export interface ShellArguments {
  readonly command: Argument;
  readonly cwd: Argument | undefined;
  /** The others that could change what runs, such as more words, variables or another shell. */
  readonly unread: readonly Argument[];
}

/** Undefined unless the tool takes one line for this machine's shell. */
export function shellAmong(all: readonly Argument[], name: string): ShellArguments | undefined {
  const own = all.filter(({ parent }) => !parent);
  const texts = own.filter((each) => isText(each) && !each.schema.items);
  const command =
    texts.find(({ word }) => /^(shell_|bash_)?(command|cmd|command_line)$/.test(word)) ??
    (texts.length === 1 ? texts[0] : undefined);
  const words = [wordsOf(name).join('_'), ...own.map(({ word }) => word)];
  if (!command?.isRequired || words.some((word) => OTHER_MACHINE.test(word) || namesElsewhere(word))) return undefined;
  const cwd = texts.find(({ word }) =>
    /^(cwd|workdir|dir|directory|(work|working|current)_(dir|directory))$/.test(word),
  );
  const isIdle = ({ schema, word }: Argument) =>
    isOfType(schema, 'number', 'integer', 'boolean') ||
    /^(description|explanation|reason|justification|title)$/.test(word);
  return { command, cwd, unread: own.filter((each) => each !== command && each !== cwd && !isIdle(each)) };
}
