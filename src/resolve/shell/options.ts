/** A program's arguments, told apart into flags and operands. Lists of names are written with spaces between them. */

export const isAmong = (names: string | undefined, name: string): boolean =>
  names !== undefined && !name.includes(' ') && name !== '' && ` ${names} `.includes(` ${name} `);

export interface Syntax {
  /** The flags that take a value. */
  readonly values?: string | undefined;
  /** Those that take two. */
  readonly pairs?: string | undefined;
  /** Those whose value, if they have one, is joined to them, as in `-i.bak`. */
  readonly joined?: string | undefined;
  /** The first operand ends the flags. */
  readonly stops?: boolean | undefined;
  /** One dash starts a whole name, as in `-count`. */
  readonly long?: boolean | undefined;
  /** A plus starts flags too, as in `bash +x`. */
  readonly plus?: boolean | undefined;
}

const nameIn = (word: string): string => word.replace(/=.*/s, '');

/** Git and GNU's programs take any unambiguous start of a flag's name. This tells which flags of one call may be such. */
export class Spellings {
  readonly given = new Set<string>();
  /** Each list of names that was looked for. */
  readonly sought = new Set<string | undefined>();

  /** The arguments with the first such flag written out, in each way that it could be. */
  writtenOut(args: readonly string[]): string[][] {
    const long = new Set(args.map(nameIn).filter((name) => /^--\w/.test(name) && this.given.has(name)));
    const known = long.size > 0 ? [...new Set([...this.sought].join(' ').split(' '))] : [];
    for (const start of long) {
      const names = known.includes(start) ? [] : known.filter((name) => name.startsWith(start));
      if (names.length > 0)
        return names.map((name) =>
          args.map((word) => (nameIn(word) === start ? name + word.slice(start.length) : word)),
        );
    }
    return [];
  }
}

export class Options {
  readonly flags: (readonly [name: string, value: string | undefined])[] = [];
  readonly operands: string[] = [];
  /** How many operands stand before `--`. */
  readonly dashes: number | undefined;
  /** How many stand before the last one that follows a flag, and so could be a value that is not known of here. */
  readonly beforeDoubt: number = 0;
  readonly #spellings: Spellings;

  constructor(
    args: readonly string[],
    spellings: Spellings,
    { values, pairs, joined, stops, long, plus }: Syntax = {},
  ) {
    this.#spellings = spellings;
    spellings.sought.add(values).add(pairs).add(joined);
    let index = 0;
    for (; index < args.length; index++) {
      const word = args[index] as string;
      if (word === '--') {
        this.dashes = this.operands.length;
        index++;
        break;
      }
      const [name = '', value] = word.split(/=(.*)/s);
      if (!/^-./s.test(word) && !(plus && /^\+\w/.test(word))) {
        if (stops) break;
        if (/^-./s.test(args[index - 1] ?? '') && this.flags.at(-1)?.[1] === undefined)
          this.beforeDoubt = this.operands.length;
        this.operands.push(word);
      } else if (isAmong(pairs, word)) {
        index += 2;
        this.flags.push([word, args[index]]);
      } else if (long || word.startsWith('--') || (name.length > 2 && isAmong(values, name))) {
        this.flags.push([name, value ?? (isAmong(values, name) ? args[++index] : undefined)]);
      } else {
        for (let at = 1; at < word.length; at++) {
          const flag = `${word[0]}${word[at]}`;
          const takes = isAmong(values, flag);
          const ends = takes || isAmong(joined, flag);
          this.flags.push([flag, ends ? word.slice(at + 1) || (takes ? args[++index] : '') : undefined]);
          if (ends) break;
        }
      }
    }
    this.operands = this.operands.concat(args.slice(index));
    for (const [name] of this.flags) spellings.given.add(name);
  }

  #among(names: string | undefined): Options['flags'] {
    this.#spellings.sought.add(names);
    return this.flags.filter(([name]) => isAmong(names, name));
  }

  has(names: string | undefined): boolean {
    return this.#among(names).length > 0;
  }

  hasOnly(names: string): boolean {
    return this.flags.every(([name]) => isAmong(names, name));
  }

  all(names: string | undefined): string[] {
    return this.#among(names).flatMap(([, value]) => value ?? []);
  }

  last(names: string | undefined): string | undefined {
    return this.all(names).at(-1);
  }

  /** These flags with their values, as words. */
  words(names: string | undefined): string[] {
    return this.#among(names).flatMap(([name, value]) => (value ? [name, value] : name));
  }
}
