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
}

export class Options {
  readonly flags: (readonly [name: string, value: string | undefined])[] = [];
  readonly operands: string[] = [];
  /** How many operands stand before `--`. */
  readonly dashes: number | undefined;

  constructor(args: readonly string[], { values, pairs, joined, stops, long }: Syntax = {}) {
    let index = 0;
    for (; index < args.length; index++) {
      const word = args[index] as string;
      if (word === '--') {
        this.dashes = this.operands.length;
        index++;
        break;
      }
      const [name = '', value] = word.split(/=(.*)/s);
      if (!/^-./s.test(word)) {
        if (stops) break;
        this.operands.push(word);
      } else if (isAmong(pairs, word)) {
        index += 2;
        this.flags.push([word, args[index]]);
      } else if (long || word.startsWith('--') || (name.length > 2 && isAmong(values, name))) {
        this.flags.push([name, value ?? (isAmong(values, name) ? args[++index] : undefined)]);
      } else {
        for (let at = 1; at < word.length; at++) {
          const flag = `-${word[at]}`;
          const takes = isAmong(values, flag);
          const ends = takes || isAmong(joined, flag);
          this.flags.push([flag, ends ? word.slice(at + 1) || (takes ? args[++index] : '') : undefined]);
          if (ends) break;
        }
      }
    }
    this.operands = this.operands.concat(args.slice(index));
  }

  has(names: string | undefined): boolean {
    return this.flags.some(([name]) => isAmong(names, name));
  }

  hasOnly(names: string): boolean {
    return this.flags.every(([name]) => isAmong(names, name));
  }

  all(names: string | undefined): string[] {
    return this.flags.flatMap(([name, value]) => (value !== undefined && isAmong(names, name) ? [value] : []));
  }

  last(names: string | undefined): string | undefined {
    return this.all(names).at(-1);
  }

  /** These flags with their values, as words. */
  words(names: string | undefined): string[] {
    return this.flags
      .filter(([name]) => isAmong(names, name))
      .flatMap(([name, value]) => (value ? [name, value] : name));
  }
}
