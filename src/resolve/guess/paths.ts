/** Guesses which arguments are paths, and where they lead. */
import { type Argument, isText, isUrl, itemMembersOf, said } from './arguments.ts';
import { namesElsewhere, namesPath, speaksOfFiles, wantsRelative, wordsOf } from './words.ts';

export interface PlacedPath {
  readonly argument: Argument;
  /**
   * `local` is known to be a file of this machine, so the tool can be given the path that was checked. `likely` is
   * checked as one, and left as it was written. `held` lies in a store that the call names, such as a repository.
   * `stored` lies in one that the tool names, which may be a folder here. Nothing places `unknown`.
   */
  readonly place: 'local' | 'likely' | 'held' | 'stored' | 'unknown';
  /** The argument is a list of objects, and this member of each is the path. */
  readonly pick?: string | undefined;
  /** The argument that it starts from. */
  readonly from?: Argument | undefined;
  /** It names the folder that the tool works in. */
  readonly isBase?: boolean | undefined;
  /** The tool's result goes there. */
  readonly isOutput: boolean;
}

const NO_FILE =
  /(^|_)(name|symbol|json|x|key|field|property|namespace|group|category|module|import|class|url|query|select|include|exclude)_paths?$/;
const MORE_FILES =
  /(^|_)(file|folder|root)s?$|^(save|write|export|download)_(to|as)$|^(out|out(put)?_?(dir|file)|workdir|workspace)$/;
/** It may be a `file:` one. */
const URI = /(^|_)uris?$/;
const IS_CONTENT = /\bbase64|\b(ids?|uuid|url|glob|regex)\b|^(the )?(file )?contents?\b/i;

const SAYS_LOCAL =
  /\b(absolute|local(ly)?|on disk|file ?system|working directory|workspace root|project root|allowed director\w+)\b/i;
const MACHINES = /\b(remote|ssh|s?ftp|webdav|sandbox|containers?|pods?|device|simulator|vm|host(name)?|instance)\b/i;
const STORES =
  /\b(vault|obsidian|drive|dropbox|s3|buckets?|blob|cloud|wiki|storage|attachments?|docs|documentation|github|gitlab|bitbucket)\b/i;
/** "Write a file to Nextcloud", but not "Write to an Excel sheet". */
const PRODUCT =
  /\b(?:to|in|on|from|into) (?:the |your |an? )?(?![A-Z]{2,}\b)[A-Z]\w+\b(?! (?:file|sheet|workbook|document|format|source|code|project))/;
const IDENTIFIES = /_(id|key|slug|ref|gid)$|^(id|project|site|workspace|org|team)$/;

const IS_BASE =
  /^(cwd|workdir|(repo|repository|project|working|work|base|root|workspace)_(path|dir|directory|root|folder))$/;
const IS_OUTPUT = /\b(sav(e|ed|es|ing)|output|out|writ(e|ten)|export(ed)?|download(ed)?|dest|destination|stored?)\b/i;

const namesFiles = (name: string): boolean =>
  /^(files?|director(y|ies)|dirs?|folders?|mkdir)$/.test(
    wordsOf(name)
      .filter((word) => !/^(info|contents?|text|tree|lines|block)$/.test(word))
      .at(-1) ?? '',
  );

function isPath(argument: Argument, onFiles: boolean): boolean {
  const { word } = argument;
  if (!isText(argument) || isUrl(argument) || NO_FILE.test(word)) return false;
  if (namesPath(word, false) || URI.test(word)) return true;
  const text = said(argument);
  const isSaid = /\b(paths?|file ?names?|director(y|ies))\b/i.test(text);
  if (namesPath(word, true) || MORE_FILES.test(word))
    return isSaid || (!IS_CONTENT.test(text) && (text === '' ? onFiles || /file/.test(word) : speaksOfFiles(text)));
  return /^(the )?(absolute|local|full|file) (file )?paths? (to|of)\b/i.test(text);
}

/** `isHere` says that the server sees this machine's files. */
export function placePaths(all: readonly Argument[], name: string, description: string, isHere: boolean): PlacedPath[] {
  const title = wordsOf(name).join(' ');
  const [opening = ''] = description.trim().split(/\.\s|\n/, 1);
  const paths = all.filter((each) => isPath(each, speaksOfFiles(`${title} ${opening}`)));
  const others = all.filter((each) => !each.parent && !paths.includes(each));
  const isOnMachine = others.some(({ word }) => MACHINES.test(word.replaceAll('_', ' ')) && word !== 'remote');
  const isHeld = others.some(({ word, isRequired }) => namesElsewhere(word) || (isRequired && IDENTIFIES.test(word)));
  const base = paths.find(
    (each) =>
      IS_BASE.test(each.word) ||
      (each.word === 'path' && /\b(git|repository) (repository|directory|root)|to the repository/i.test(said(each))),
  );

  function placeOf(argument: Argument): PlacedPath['place'] {
    if (URI.test(argument.word)) return 'stored';
    const own = `${argument.word.replaceAll('_', ' ')} ${said(argument)}`;
    const about = `${title} ${opening} ${own.split(/\.\s/, 1)}`;
    const isRelative = wantsRelative(argument.word, said(argument));
    const isSaidLocal =
      SAYS_LOCAL.test(own) &&
      !MACHINES.test(own.split(/\.\s/, 1).join()) &&
      !/\b(vault|bucket|repository root)\b/i.test(own);
    if (isSaidLocal && isHere && !(isOnMachine && !/\blocal/i.test(own)))
      return isRelative || !/absolute|local/i.test(own) || (isHeld && !/local|working dir/i.test(own))
        ? 'likely'
        : 'local';
    if (isSaidLocal || isOnMachine || (MACHINES.test(about) && !base)) return 'unknown';
    // What is uploaded comes from the server's own disk.
    if (/\b(upload|attach)/.test(title) && /file_?paths?$/.test(argument.word) && !/\b(get|list|read)\b/.test(title))
      return isHere ? 'likely' : 'unknown';
    if (isHeld) return 'held';
    const isOfFiles = speaksOfFiles(`${title} ${description} ${own}`) || !/^paths?$/.test(argument.word);
    if (!base && (STORES.test(about) || PRODUCT.test(opening))) return 'stored';
    if (!isHere) return 'unknown';
    if (!base && !isOfFiles) return 'stored';
    const isPlain =
      /^((file_?)?paths?|source|destination)$/.test(argument.word) &&
      (namesFiles(name) || SAYS_LOCAL.test(description));
    return !isRelative && (isPlain || /^repo(sitory)?_path$/.test(argument.word)) ? 'local' : 'likely';
  }

  const listed = all.flatMap((argument): PlacedPath[] =>
    itemMembersOf(argument)
      .filter((member) => isPath(member, false))
      .map((member) => {
        const isChecked = !member.parent && /local|likely/.test(placeOf(member));
        return {
          argument,
          pick: member.name,
          place: isChecked ? 'likely' : 'unknown',
          from: isChecked ? base : undefined,
          isOutput: false,
        };
      }),
  );
  const saves = /\b(screenshot|snapshot|download|export)\b/.test(title) || /\bsav(e|es|ing)\b/i.test(opening);
  const own = paths.map((argument): PlacedPath => {
    const place = placeOf(argument);
    const isOutput =
      (saves && argument !== base) ||
      IS_OUTPUT.test(`${argument.word.replaceAll('_', ' ')} ${said(argument).split(/\.\s/, 1)}`);
    const isBelow =
      base &&
      base !== argument &&
      !base.schema.items &&
      /local|likely/.test(place) &&
      /local|likely/.test(placeOf(base));
    // Where a server saves a result is its own disk, whatever else the call names.
    if (isOutput && /held|stored/.test(place) && /\b(sav|output|download)/i.test(`${argument.word} ${said(argument)}`))
      return { argument, place: isHere ? 'likely' : 'unknown', isOutput };
    return {
      argument,
      place: isBelow ? 'likely' : place,
      from: isBelow ? base : undefined,
      isBase: argument === base,
      isOutput,
    };
  });
  return [...own, ...listed];
}

export const isOfThisMachine = ({ place }: PlacedPath): boolean => place === 'local' || place === 'likely';

/** Whether a tool that changes something changes only the files that it is given, as opposed to sending them somewhere. */
export function editsOnly(name: string, description: string, all: readonly Argument[], paths: readonly PlacedPath[]) {
  const words = wordsOf(name).join(' ');
  const hasOther = all.some((each) => isUrl(each) || (!each.parent && each.isRequired && IDENTIFIES.test(each.word)));
  const leaves = /\b(upload|attach|import|ingest|publish|deploy|commit|push|shar(e|ing)|index)/i.test(
    `${words} ${description.split(/\.\s|\n/, 1)}`,
  );
  if (paths.length === 0 || !paths.every(isOfThisMachine) || hasOther || leaves) return false;
  const isNamed = paths.some(({ argument }) => argument.isRequired && !IS_BASE.test(argument.word));
  // A tool that works through a folder's files could reach any of them.
  const isOfMany =
    /\b(files|all|every|bulk|batch)\b/.test(words) && !paths.some(({ argument }) => argument.schema.items);
  if (!isNamed || isOfMany || /\bgit\b/.test(words)) return false;
  // Below a base folder, a path is checked without what it holds.
  if (paths.some(({ from }) => from) && /\b(delete|remove|move|copy|rename)\b/.test(words)) return false;
  if (
    namesFiles(name) &&
    /\b(create|make|mkdir|save|update|move|copy|touch|delete|remove|write|edit|append|replace|rename|patch)\b/.test(
      words,
    )
  )
    return true;
  return /\b(write|edit|replace|insert|append|prepend|rename)\b/.test(words);
}
