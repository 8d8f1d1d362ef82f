/** What the name of an argument says of it. `init` drafts by these guesses, so `check` advises nothing else. */

export const wordsOf = (name: string): string[] =>
  name
    .replace(/(?<=[a-z\d])(?=[A-Z])/g, ' ')
    .toLowerCase()
    .match(/[a-z\d]+/g) ?? [];

const snake = (name: string): string => wordsOf(name).join('_');

const PATH = /(?<!json|url|key|api|field)(^|_)(paths?|file_?(name|path)s?|dirs?|director(y|ies)|cwd)$/;
/** These name a path only where a tool works on files: the destination of a payment is none. */
const PLACE = /^(source|src|destination|dest|dst|target|file|folder)s?$/;
const ELSEWHERE = /^(owner|repo|repository|bucket|container|pod|host|vault|(project|drive|repo|repository)_id)$/;

export const speaksOfFiles = (text: string): boolean => /\b(files?|director(y|ies)|folders?)\b/i.test(text);

export const namesPath = (name: string, onFiles: boolean): boolean =>
  PATH.test(snake(name)) || (onFiles && PLACE.test(snake(name)));

/** Beside such an argument, a path is inside something else than this machine's file system. */
export const namesElsewhere = (name: string): boolean => ELSEWHERE.test(snake(name));

/** A tool receives the absolute path that was checked, which would break one that wants another kind. */
export const wantsRelative = (name: string, description: string): boolean =>
  snake(name).includes('relative') || (/\brelative\b/i.test(description) && !/\babsolute\b/i.test(description));
