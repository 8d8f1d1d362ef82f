/** Changes JSON with comments in place. The library's own `modify` reformats lines, and drops the comments near them. */
import {
  findNodeAtLocation,
  getNodeValue,
  type JSONPath,
  type Node,
  type ParseError,
  parseTree,
  printParseErrorCode,
  visit,
} from 'jsonc-parser';
import type { Json } from '../../util/json.ts';
import { invalid } from './files.ts';

const SLIPS = [
  [/^[\u00a0\u202f]/, 'a non-breaking space'],
  [/^[\u201c\u201d]/, 'a curly quote'],
  [/^```/, 'a Markdown fence'],
] as const;

export function checkedTree(file: string, text: string): Node {
  const errors: ParseError[] = [];
  let tree: Node | undefined;
  try {
    // A space in the place of the byte-order mark keeps every offset.
    tree = parseTree(text.replace(/^\ufeff/, ' '), errors, { allowTrailingComma: true });
  } catch {
    throw invalid(`${file}: it is nested too deeply`);
  }
  const [first] = errors;
  if (tree && !first) return tree;
  const offset = first?.offset ?? 0;
  const words =
    first &&
    printParseErrorCode(first.error)
      .replace(/\B[A-Z]/g, ' $&')
      .toLowerCase();
  const cause = SLIPS.find(([pattern]) => pattern.test(text.slice(offset)))?.[1] ?? words;
  throw invalid(`${placeOf(file, text, offset)}: this is not JSON: ${cause}`);
}

export const placeOf = (file: string, text: string, offset: number): string =>
  `${file}:${text.slice(0, offset).split(/\r\n?|\n/).length}`;

export const nodeAt = (text: string, path: JSONPath): Node | undefined =>
  findNodeAtLocation(parseTree(text) as Node, path);

export const sourceOf = (text: string, { offset, length }: Node): string => text.slice(offset, offset + length);

export function sourceAt(text: string, path: JSONPath): string | undefined {
  const node = nodeAt(text, path);
  return node && sourceOf(text, node);
}

export const parsed = (text: string): Json => getNodeValue(parseTree(text) as Node);

export const splice = (text: string, offset: number, length: number, put = ''): string =>
  text.slice(0, offset) + put + text.slice(offset + length);

const lineBreakOf = (text: string): string => /\r\n?|\n/.exec(text)?.[0] ?? '\n';

/** The line break and indentation before a node, if it begins a line. */
const leadOf = (text: string, { offset }: Node): string | undefined =>
  /(\r\n?|\n)[ \t]*$/.exec(text.slice(0, offset))?.[0];

/** The comments inside `part` of a member, written so that they can stand before the member. */
function commentsIn(text: string, member: Node, part = member, unlessIn = ''): string {
  const source = `{${part === member ? '' : '"":'}${sourceOf(text, part)}}`;
  const found: string[] = [];
  visit(source, { onComment: (offset, length) => void found.push(source.slice(offset, offset + length)) });
  const lead = leadOf(text, member) ?? lineBreakOf(text);
  return found.map((each) => (unlessIn.includes(each) ? '' : each + lead)).join('');
}

/** Where the comma after a node is, or -1. */
function commaAfter(text: string, { offset, length }: Node): number {
  const gap = /^(\s|\/\/[^\r\n]*|\/\*[\s\S]*?\*\/)*/.exec(text.slice(offset + length))?.[0] ?? '';
  return text[offset + length + gap.length] === ',' ? offset + length + gap.length : -1;
}

/** Writes `source` as the value at `path`. A new member goes last, and with no `source` the member is removed. */
export function put(text: string, path: JSONPath, source: string | undefined): string {
  const node = nodeAt(text, path);
  if (!node) return source === undefined ? text : insert(text, path, source);
  const member = node.parent ?? node;
  if (source === undefined) return remove(text, member);
  const replaced = splice(text, node.offset, node.length, source);
  return node.children ? splice(replaced, member.offset, 0, commentsIn(text, member, node, source)) : replaced;
}

function insert(text: string, path: JSONPath, source: string): string {
  const member = `${JSON.stringify(path.at(-1))}: ${source}`;
  const object = nodeAt(text, path.slice(0, -1));
  const last = object?.children?.at(-1);
  return object && last ? addAfter(text, last, member) : put(text, path.slice(0, -1), `{ ${member} }`);
}

/** Adds an item to the end of the list at `path`. */
export function append(text: string, path: JSONPath, source: string): string {
  const last = nodeAt(text, path)?.children?.at(-1);
  return last ? addAfter(text, last, source) : put(text, path, `[${source}]`);
}

export const removeItem = (text: string, path: JSONPath): string => remove(text, nodeAt(text, path) as Node);

function addAfter(text: string, last: Node, member: string): string {
  const { offset, length } = last.parent as Node;
  // A comment may end in a kind of space that JSON does not have.
  let end = offset + length - 1;
  while (/[ \t\r\n]/.test(text[end - 1] ?? '')) end--;
  const lastEnd = last.offset + last.length;
  const lead = leadOf(text, last) ?? (text.slice(lastEnd, end).includes('//') ? lineBreakOf(text) : ' ');
  const added = splice(text, end, 0, lead + member);
  return commaAfter(text, last) < 0 ? splice(added, lastEnd, 0, ',') : added;
}

function remove(text: string, member: Node): string {
  const siblings = member.parent?.children ?? [];
  const previous = siblings[siblings.indexOf(member) - 1];
  const own = commaAfter(text, member);
  const head = text.slice(0, member.offset) + commentsIn(text, member);
  const tail = (own < 0 ? text : splice(text, own, 1)).slice(member.offset + member.length).replace(/^[ \t]+/, '');
  const isTight = /[}\]]/.test(text[member.offset + member.length] ?? '');
  const left = (/^[\r\n]/.test(tail) ? head.trimEnd() : isTight ? head.replace(/(?<=\S) $/, '') : head) + tail;
  return own < 0 && previous ? splice(left, commaAfter(text, previous), 1) : left;
}
