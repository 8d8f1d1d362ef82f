/**
 * A word is a string. What only running the command would show stands in it as a number between two NULs, which no
 * real word can hold.
 */
export interface Unknown {
  /** As it was written. */
  readonly source: string;
  /** A text that would name a file in the same place, as any digits do for the output of `date`. */
  readonly like?: string;
  /** It names a file that the command has just made. */
  readonly isNew?: boolean;
  /** It is some of these files. The list is undefined if it would be too long. */
  readonly among?: () => readonly string[] | undefined;
  /** The list is good enough to tell what may be read, but not what may be lost. */
  readonly isRough?: boolean;
}

const MARK = /\0(\d+)\0/g;

export const isKnown = (word: string): boolean => !word.includes('\0');

export class Unknowns {
  readonly #all: Unknown[] = [];
  readonly #lists = new Map<Unknown, readonly string[] | undefined>();

  add(unknown: Unknown): string {
    return `\0${this.#all.push(unknown) - 1}\0`;
  }

  /** The one that a word consists of. */
  whole(word: string): Unknown | undefined {
    return this.#all[Number(/^\0(\d+)\0\n?$/.exec(word)?.[1])];
  }

  among(word: string): readonly string[] | undefined {
    const unknown = this.whole(word);
    if (unknown && !this.#lists.has(unknown)) this.#lists.set(unknown, unknown.among?.());
    return unknown && this.#lists.get(unknown);
  }

  in(word: string): Unknown[] {
    return Array.from(word.matchAll(MARK), ([, index]) => this.#all[Number(index)] ?? { source: '' });
  }

  filled(word: string, text: (unknown: Unknown) => string): string {
    if (isKnown(word)) return word;
    // A program's own syntax may have cut a mark in two.
    return word.replace(MARK, (_, index) => text(this.#all[Number(index)] ?? { source: '' })).replaceAll('\0', '');
  }
}

/** The command is past a limit, or is not one that bash would run. */
export class Unreadable extends Error {}
