import { braceExpand, GLOBSTAR, Minimatch } from 'minimatch';
import { fold } from '../../util/text.ts';
import { ANY, decodeSegment, isWeb, type Pattern, type Segments, splitUri, webHost } from '../grants/resource.ts';
import { COMMAND_SCHEME } from '../request/command.ts';

const MAX_ALTERNATIVES = 1000;
const MAX_WILDCARDS = 64;
const MAX_EXPANDED_LENGTH = 262_144;

const OPTIONS = { dot: true, nonegate: true, nocomment: true, noext: true, nobrace: true, platform: 'linux' } as const;

/** What one segment of a pattern is compiled to. */
type Matcher = typeof GLOBSTAR | string | { test(name: string): boolean };

export const hasGlob = (segment: string): boolean => /[*?[{]/.test(segment);

/**
 * A rule's resource pattern. Minimatch compiles each segment; the walk across segments is here,
 * because a rule must also know how far into a pattern a folder leads, and in linear time.
 */
export class Glob {
  readonly #alternatives: Matcher[][];
  readonly #loose: boolean;

  /** A loose glob ignores letter case and Unicode composition. Throws a RangeError that names the cause. */
  constructor(text: string, loose: boolean) {
    this.#loose = loose;
    this.#alternatives = alternativesOf(text).map((each) => {
      // A pattern with no scheme, such as `*.pem`, matches at any depth of anything.
      const parts: string[] = splitUri(each) ?? ['**', ...each.replace(/\/$/, '').split('/')];
      return parts.map((part, index): Matcher => {
        if (part === '**') return GLOBSTAR;
        if (index > 1 && ['', '.', '..'].includes(part)) throw new RangeError('has an empty, . or .. segment');
        if (index === 1 && parts[0] === 'file:' && part !== '') throw new RangeError('needs three slashes: file:///');
        if (!hasGlob(part)) {
          return this.#spell(index === 1 && isWeb(parts[0]) ? webHost(parts[0] as string, part) : decodeSegment(part));
        }
        // What was written as an escape is a literal, even a `*`.
        const escaped = part.replace(/(%[0-9a-f]{2})+/gi, (run) => decodeSegment(run).replace(/[*?[\]{}\\]/g, '\\$&'));
        return matcherOf(this.#spell(escaped));
      });
    });
  }

  #spell(segment: string): string {
    // A slash that was encoded is part of its segment, and `*` has to match it.
    return (this.#loose ? fold(segment) : segment).replaceAll('/', '\u2215');
  }

  matches(segments: Segments): boolean {
    // A command may end in a file's name and not be that file.
    const isMeant = (matchers: Matcher[]) =>
      segments[0] !== COMMAND_SCHEME || matchers[0] !== GLOBSTAR || matchers.at(-1) === GLOBSTAR;
    const name = this.#spell(segments.at(-1) ?? '');
    // Most patterns fail on the last name alone, which spares the walk.
    const mayEnd = (last: Matcher | undefined) => last === GLOBSTAR || (last !== undefined && accepts(last, name));
    return this.#alternatives.some(
      (matchers) =>
        mayEnd(matchers.at(-1)) && isMeant(matchers) && this.#walk(matchers, segments).includes(matchers.length),
    );
  }

  /** Whether the pattern names something at a fixed place below this folder. */
  leadsBelow(folder: Segments): boolean {
    return this.#alternatives.some((matchers) =>
      this.#walk(matchers, folder).some(
        (at) => at < matchers.length && matchers[at] !== GLOBSTAR && matchers[at - 1] !== GLOBSTAR,
      ),
    );
  }

  /** Whether something would match below one folder and not below the other, so that moving it changes the answer. */
  differsBelow(one: Segments, other: Segments): boolean {
    return this.#alternatives.some(
      (matchers) => this.#walk(matchers, one).join() !== this.#walk(matchers, other).join(),
    );
  }

  /** Whether it could match something of this shape. */
  couldMatch({ parts, deep }: Pattern): boolean {
    return this.#alternatives.some((matchers) => {
      const reached = this.#walk(matchers, parts);
      return deep ? reached.length > 0 : reached.includes(matchers.length);
    });
  }

  /** The matchers that could come next after `segments`, in order. */
  #walk(matchers: readonly Matcher[], segments: Pattern['parts']): number[] {
    const enter = (reached: number[], first: number) => {
      for (let at = first; ; at++) {
        if (at > (reached.at(-1) ?? -1)) reached.push(at);
        if (matchers[at] !== GLOBSTAR) return reached;
      }
    };
    let reached = enter([], 0);
    for (const raw of segments) {
      if (reached.length === 0) break;
      const segment = raw === ANY ? ANY : this.#spell(raw);
      const next: number[] = [];
      for (const at of reached) {
        const matcher = matchers[at];
        if (matcher === GLOBSTAR) enter(next, at);
        else if (matcher !== undefined && (segment === ANY || accepts(matcher, segment))) enter(next, at + 1);
      }
      reached = next;
    }
    return reached;
  }
}

function alternativesOf(text: string): string[] {
  const expanded = braceExpand(text, { braceExpandMax: MAX_ALTERNATIVES + 1 });
  if (expanded.length > MAX_ALTERNATIVES) throw new RangeError(`has more than ${MAX_ALTERNATIVES} alternatives`);
  if (expanded.join('').length > MAX_EXPANDED_LENGTH)
    throw new RangeError(`has alternatives of more than ${MAX_EXPANDED_LENGTH} characters together`);
  return [...new Set(expanded)];
}

const NAMED_CLASS = String.raw`\[:(?:alnum|alpha|ascii|blank|cntrl|digit|graph|lower|print|punct|space|upper|word|xdigit):\]`;
/** Finds stars, and the escapes and classes in which a star is a literal. */
const TOKEN = new RegExp(String.raw`\*+|\\.|\[[!^]?\]?(?:\\.|${NAMED_CLASS}|(?!${NAMED_CLASS})[^\]\\])*\]`, 'gs');

/**
 * Minimatch tries every way to share a name among the stars of a segment, which takes the name's length to the power of
 * their number. What stands between two stars may as well match at its first place, so it is asked about one at a time.
 */
function matcherOf(segment: string): Matcher {
  // Minimatch reads to the end of the segment for each open bracket, and each star costs a search.
  if (segment.split(/[*[]/).length > MAX_WILDCARDS + 1)
    throw new RangeError(`has a segment with more than ${MAX_WILDCARDS} stars and opening brackets`);
  const whole = compile(segment);
  const [head, ...pieces] = segment.replace(TOKEN, (token) => (token[0] === '*' ? '/' : token)).split('/');
  const tail = pieces.pop();
  // A star at the very end takes whatever is left, so only the others can make it try again.
  if (!(whole instanceof RegExp) || pieces.length <= (tail ? 0 : 1)) return whole;

  // A part of a name could be `.` or `..`, which no wildcard matches, so both sides begin with a letter. If the whole
  // has a named class, the letter is one too, because minimatch then counts code points.
  const letter = whole.unicode ? '[[:alpha:]]' : 'x';
  const searches = pieces.map((piece, index) => compile(`${letter}${index === 0 ? head : ''}*${piece}*`) as RegExp);
  const ending = compile(`${letter}*${tail}`) as RegExp;
  return {
    test(name) {
      if (name === '.' || name === '..') return whole.test(name);
      let from: number | undefined = 0;
      for (const search of searches) {
        from = endOfMatch(search, name, from);
        if (from === undefined) return false;
      }
      return ending.test(`x${name.slice(from)}`);
    },
  };
}

/** Where the shortest match from `from` ends. The search ends with a star, so each longer stretch matches too. */
function endOfMatch(search: RegExp, name: string, from: number): number | undefined {
  const aligned = (end: number) => end + Number(search.unicode && (name.codePointAt(end - 1) ?? 0) > 0xffff);
  const matchesUpTo = (end: number) => search.test(`x${name.slice(from, aligned(end))}`);
  let [low, high] = [from, from + 8];
  for (; !matchesUpTo(high); high += high - from) if (high >= name.length) return undefined;
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (matchesUpTo(middle)) high = middle;
    else low = middle + 1;
  }
  return aligned(low);
}

function compile(segment: string): Matcher {
  try {
    return new Minimatch(segment, OPTIONS).set[0]?.[0] as Matcher;
  } catch {
    throw new RangeError('has a class that cannot be compiled. In place of a name such as [[:digit:]], write [0-9].');
  }
}

const accepts = (matcher: Exclude<Matcher, typeof GLOBSTAR>, segment: string): boolean =>
  typeof matcher === 'string' ? matcher === segment : matcher.test(segment);
