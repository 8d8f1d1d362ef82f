/** Reads a configuration, policy or grant within its bounds, and says where each of its problems is. */
import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseDocument,
  visit,
} from 'yaml';
import type * as z from 'zod';
import { messageOf, ProcuraError, type ReasonCode, refusal } from './errors.ts';
import { fitsDouble, hasOversizeNumber, type Json, parseJson } from './json.ts';

export type Path = readonly PropertyKey[];

/** A configuration, policy or grant, before its shape is checked. */
export interface Source {
  readonly value: unknown;
  /** Names the place of a field: `policy.yaml:12` for a file, and the label alone for an object. */
  locate(path: Path): string;
}

export const objectSource = (value: unknown, label: string): Source => ({ value, locate: () => label });

/** Parses YAML, of which JSON is a part. */
export function textSource(text: string, file: string, code: ReasonCode): Source {
  const value = plainJson(text);
  if (value === undefined) return yamlSource(text, file, code);
  let yaml: Source | undefined;
  const locate = (path: Path) => {
    yaml ??= yamlSource(text, file, code);
    return yaml.locate(path);
  };
  return { value, locate };
}

/** What a program wrote is often JSON, which is read a hundred times as fast. Any problem is left for YAML to name. */
function plainJson(text: string): Json | undefined {
  try {
    const value = /^\s*\{/.test(text) ? parseJson(text, MAX_NESTING) : undefined;
    return value === undefined || hasOversizeNumber(value) ? undefined : value;
  } catch {
    return undefined;
  }
}

function yamlSource(written: string, file: string, code: ReasonCode): Source {
  // A lone CR ends a line in YAML and in editors, but the parser would let a comment run on over it.
  const text = written.replace(/\r(?!\n)/g, '\n');
  const lineCounter = new LineCounter();
  let document: Document;
  try {
    document = parseDocument(text, { lineCounter, merge: true, prettyErrors: false, uniqueKeys: false });
  } catch (error) {
    // The parser collects every problem but that of running out of stack.
    throw error instanceof RangeError ? refusal(code, `${file}: ${TOO_DEEP}`) : error;
  }
  const at = (offset: number) => `${file}:${lineCounter.linePos(offset).line}`;
  const mistake = tooDeepIn(document) ?? typoIn(document, text, file);
  if (mistake) throw refusal(code, `${at(mistake.offset)}: ${mistake.message}`);
  const [problem] = [...document.errors, ...document.warnings];
  if (problem) throw refusal(code, `${at(problem.pos[0])}: ${problem.message}`);
  const excess = excessIn(document);
  if (excess) throw refusal(code, `${at(excess.offset)}: ${excess.message}`);
  visit(document, {
    Scalar(_, { value, source = '', range }) {
      if (typeof value !== 'number' || (/^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i.test(source) && fitsDouble(source)))
        return;
      throw refusal(code, `${at(range?.[0] ?? 0)}: ${source} would be read as the number ${value}. Put it in quotes.`);
    },
  });
  try {
    const value = document.toJS({ maxAliasCount: -1 });
    if (nestsTooDeep(value)) throw new RangeError(TOO_DEEP);
    return { value, locate: (path) => at(offsetOf(document, path)) };
  } catch (error) {
    throw refusal(code, `${file}: ${messageOf(error)}`);
  }
}

const TYPOS = [
  {
    files: /./,
    pattern: /[\u00a0\u202f](?<=^ *(?:[\w./-]+:|-)?.)/m,
    message: 'there is a non-breaking space here. Replace it with an ordinary one.',
  },
  { files: /./, pattern: /^```/m, message: 'this is the fence of a Markdown block. Remove it.' },
  { files: /\.jsonc?$/i, pattern: /(?<=^|\s)(?:\/\/|\/\*+\s)/, message: 'JSON has no comments. Remove this one.' },
];

/** The parser takes these for unquoted text, and then complains about something else. */
function typoIn(document: Document, text: string, file: string): Mistake | undefined {
  const typos = TYPOS.filter(({ files }) => files.test(file));
  let found: Mistake | undefined;
  visit(document, {
    Scalar(_, { type, range }) {
      if (type !== 'PLAIN' || !range) return;
      for (const { pattern, message } of typos) {
        const index = text.slice(range[0], range[1]).search(pattern);
        if (index >= 0) found ??= { offset: range[0] + index, message };
      }
    },
  });
  return found;
}

/** Where the deepest existing node on `path` begins. */
function offsetOf(document: Document, path: Path): number {
  let node: unknown = document.contents;
  let offset = 0;
  for (const step of path) {
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step) : undefined;
    const start = isSeq(node) ? node.items[Number(step)] : pair?.key;
    if (!isNode(start)) break;
    offset = start.range?.[0] ?? offset;
    node = pair ? pair.value : start;
  }
  return offset;
}

/** Checks a source against its schema, and throws each problem with its place. */
export function conform<Schema extends z.ZodType>(source: Source, schema: Schema, code: ReasonCode): z.output<Schema> {
  // A schema is used too seldom to repay the code that zod would generate for it.
  const result = schema.safeParse(withoutSchemaKey(source.value), { error: plainWords, jitless: true });
  if (result.success) return result.data;
  const issues = result.error.issues.flatMap((issue) => explain(issue, []));
  // A mistyped key also leaves a required one missing, and the first of the two says more.
  const ordered = issues.toSorted((a, b) => Number(b.key !== undefined) - Number(a.key !== undefined));
  throw new ProcuraError(
    ordered.slice(0, 20).map(({ path, key, message }) => ({
      code,
      detail: `${source.locate(key === undefined ? path : [...path, key])}: ${path.length ? `${dotted(path)}: ` : ''}${message}`,
    })),
  );
}

/** `$schema` tells an editor what a file is, and means nothing here. */
function withoutSchemaKey(value: unknown): unknown {
  if (typeof value !== 'object' || value === null || !('$schema' in value)) return value;
  const { $schema, ...rest } = value;
  return typeof $schema === 'string' ? rest : value;
}

const KINDS: Record<string, string> = {
  object: 'a mapping of keys to values',
  record: 'a mapping of keys to values',
  array: 'a list',
  string: 'text',
  boolean: 'true or false',
  number: 'a number',
  int: 'a whole number',
};

function plainWords(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code !== 'invalid_type') return undefined;
  return issue.input === undefined ? 'is required' : `must be ${KINDS[issue.expected] ?? issue.expected}`;
}

interface Problem {
  path: Path;
  key?: string | undefined;
  message: string;
}

/** For a field with several forms, reports the problems of the form that the writer most likely meant. */
function explain(issue: z.core.$ZodIssue, prefix: Path): Problem[] {
  const path = [...prefix, ...issue.path];
  if (issue.code === 'unrecognized_keys') {
    return issue.message.split('\n').map((message, index) => ({ path, key: issue.keys[index], message }));
  }
  if (issue.code === 'invalid_key') return issue.issues.flatMap((inner) => explain(inner, path));
  if (issue.code !== 'invalid_union' || issue.errors.length === 0) return [{ path, message: issue.message }];
  const meant = issue.errors.toSorted((a, b) => misfit(a) - misfit(b))[0] ?? [];
  return meant.flatMap((inner) => explain(inner, path));
}

function misfit(issues: readonly z.core.$ZodIssue[]): number {
  const [first] = issues;
  if (first?.path.length !== 0) return issues.length;
  if (first.code === 'invalid_union') return Math.min(...first.errors.map(misfit));
  return first.code === 'invalid_type' ? 1000 : issues.length;
}

const dotted = (path: Path): string =>
  path.map((step, index) => (typeof step === 'number' ? `[${step}]` : `${index ? '.' : ''}${String(step)}`)).join('');

const MAX_NESTING = 256;
const MAX_NAMED_NODES = 10_000;
const MAX_ADDED_CHARACTERS = 4 * 1024 * 1024;

interface Mistake {
  readonly offset: number;
  readonly message: string;
}

const mistakeAt = ({ range }: Node, message: string): Mistake => ({ offset: range?.[0] ?? 0, message });

export const TOO_DEEP = `it is nested more than ${MAX_NESTING} deep`;

export const nestsTooDeep = (value: unknown, depth = 1): boolean =>
  typeof value === 'object' &&
  value !== null &&
  (depth > MAX_NESTING || Object.values(value).some((member) => nestsTooDeep(member, depth + 1)));

/** Finds nesting that would exhaust the stack of a walk. Each level of a map takes two steps of a path. */
function tooDeepIn(document: Document): Mistake | undefined {
  let found: Mistake | undefined;
  visit(document, {
    Collection(_, node, above) {
      if (above.length <= 2 * MAX_NESTING) return undefined;
      found = mistakeAt(node, TOO_DEEP);
      return visit.BREAK;
    },
  });
  return found;
}

/**
 * Finds a bad key, or aliases that stand for too much. The parser's own checks take quadratic time,
 * miss an alias of an empty list, and refuse the hundredth use of a small anchor.
 */
function excessIn(document: Document): Mistake | undefined {
  const anchors = new Map<string, Node>();
  const lengths = new Map<unknown, number>();
  let [named, added] = [0, 0];

  const problemOf = (node: Node, above: readonly unknown[]): string | undefined => {
    if (!isAlias(node) && !node.anchor) return undefined;
    if (++named > MAX_NAMED_NODES) return `the file has more than ${MAX_NAMED_NODES} anchors and aliases`;
    if (!isAlias(node)) {
      const [start = 0, end = 0] = node.range ?? [];
      anchors.set(node.anchor as string, node);
      lengths.set(node, end - start);
      return undefined;
    }
    const target = anchors.get(node.source);
    if (above.includes(target)) return `the alias *${node.source} is inside its own anchor`;
    const length = lengths.get(target) ?? 0;
    for (const outer of above) if (lengths.has(outer)) lengths.set(outer, (lengths.get(outer) as number) + length);
    added += length;
    return added > MAX_ADDED_CHARACTERS ? 'the aliases stand for more than 4 MiB' : undefined;
  };

  let found: Mistake | undefined;
  visit(document, (_, node, above) => {
    if (!isNode(node)) return undefined;
    const message = problemOf(node, above);
    found = message ? mistakeAt(node, message) : badKeyIn(node);
    return found && visit.BREAK;
  });
  return found;
}

/** `1` and `"1"` are two keys to YAML, and one to an object. Each merge key is a symbol of its own. */
function badKeyIn(node: Node): Mistake | undefined {
  if (!isMap(node)) return undefined;
  const names = new Set<string>();
  for (const { key } of node.items) {
    // A tag such as !!binary makes an object of a scalar.
    if (!isScalar(key) || key.value instanceof Object)
      return mistakeAt(isNode(key) ? key : node, 'a key must be text. If this is a value, put it in quotes.');
    if (typeof key.value === 'symbol') continue;
    const name = String(key.value ?? '');
    if (names.has(name)) return mistakeAt(key, 'Map keys must be unique');
    names.add(name);
  }
  return undefined;
}
