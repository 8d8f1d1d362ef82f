/** Writes YAML for people to read, and changes theirs without touching what they wrote. */
import { isAbsolute } from 'node:path';
import { isCollection, isMap, isScalar, isSeq, type Node, parseDocument } from 'yaml';
import { isObject, stringify } from '../../util/json.ts';
import { visible } from '../../util/text.ts';
import { invalid, portable, shipped } from './files.ts';

const MAX_QUOTED_LENGTH = 90;
const PLAIN = /^(?!(true|false|null|\.inf|\.nan)$|\.\d)[a-z_./][\w./-]*$/i;

/** A value on one line. Whatever a server put in it stays inside its quotes. */
export function inline(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inline).join(', ')}]`;
  if (!isObject(value)) return typeof value === 'string' && PLAIN.test(value) ? value : visible(stringify(value));
  const members = entries(value);
  return members.length === 0 ? '{}' : `{ ${members.join(', ')} }`;
}

/** A `key: value` for each member that has a value. */
export const entries = (mapping: object): string[] =>
  Object.entries(mapping).flatMap(([key, value]) => (value === undefined ? [] : `${inline(key)}: ${inline(value)}`));

export const comment = (text: string): string => `# ${visible(text)}`;

/** The beginning of someone else's words, in quotes. */
export function quoted(text: string): string {
  const line = text.trim().replace(/\s+/g, ' ');
  return `"${line.length > MAX_QUOTED_LENGTH ? `${line.slice(0, MAX_QUOTED_LENGTH).toWellFormed()}…` : line}"`;
}

export const indented = (lines: readonly string[]): string[] => lines.map((line) => line && `  ${line}`);

/** A new file in `folder`. Its first line tells an editor its schema, if a clone has that at the same place. */
export function fileOf(schema: string, root: string, folder: string, lines: readonly string[]): string {
  const path = portable(shipped(`schemas/${schema}.json`), root, folder);
  const directive = isAbsolute(path) ? [] : [comment(`yaml-language-server: $schema=${path}`)];
  return `${[...directive, ...lines].join('\n')}\n`;
}

/** Adds the lines of some members or items to the end of the mapping or list at `path`, which need not exist. */
export function append(file: string, text: string, path: readonly string[], lines: readonly string[]): string {
  if (lines.length === 0) return text;
  const document = parseDocument(text);
  const node = document.getIn(path, true);
  const eol = text.includes('\r\n') ? '\r\n' : '\n';
  const after = (offset: number, column: number) => {
    const end = text.indexOf('\n', offset - 1) + 1 || text.length;
    const added = lines.map((line) => `${line && ' '.repeat(column)}${line}${eol}`).join('');
    return `${text.slice(0, end)}${text[end - 1] === '\n' ? '' : eol}${added}${text.slice(end)}`;
  };
  const columnOf = (offset: number) =>
    text.slice(text.lastIndexOf('\n', offset) + 1, offset).replace('\ufeff', '').length;
  if (isCollection(node) && !node.flow && node.range) return after(node.range[1], columnOf(node.range[0]));

  const parent = document.getIn(path.slice(0, -1), true);
  if (isMap(parent) && !parent.flow && parent.range) {
    if (node === undefined) return append(file, text, path.slice(0, -1), [`${path.at(-1)}:`, ...indented(lines)]);
    if (isScalar(node) && node.source === '' && node.range) return after(node.range[0], columnOf(parent.range[0]) + 2);
  }

  // Flow style has no lines to add to, so the library writes the file again. It keeps comments, but not layout.
  const added = parseDocument(lines.join('\n')).contents;
  if (isSeq(node) && isSeq(added)) node.items.push(...added.items);
  else if (isMap(node) && isMap(added)) node.items.push(...added.items);
  else document.setIn(path, added);
  if (isCollection(node) && node !== document.contents) node.flow = false;
  if (/\.json$/i.test(file)) return `${JSON.stringify(document.toJS(), null, 2)}\n`.replaceAll('\n', eol);
  return document.toString({ lineWidth: 0 }).replaceAll('\n', eol);
}

/** Adds a name or a mapping to the list at `path`, in the style that the list has. The list need not exist, and may be one bare name. */
export function addToList(file: string, text: string, path: readonly string[], name: string | object): string {
  const document = parseDocument(text);
  const node = document.getIn(path, true);
  const put = (from: number, to: number, added: string) => text.slice(0, from) + added + text.slice(to);
  if (node === undefined) {
    const lines = entries({ [`${path.at(-1)}`]: [name] });
    const parent = document.getIn(path.slice(0, -1), true);
    const last = isMap(parent) && !parent.flow ? (parent.items.at(-1)?.key as Node | undefined)?.range?.[0] : undefined;
    // The last key stays last, with its comments, so that a rule can still be added to the end of the file.
    const head = text.slice(0, last ?? 0).split(/(?=\r?\n)(?<!\r)/);
    const lead = head.length > 1 ? head.pop() : undefined;
    const at = head.slice(0, head.findLastIndex((line) => !/^\s*#/.test(line)) + 1).join('').length;
    return lead && at > 0 ? put(at, at, lead + lines.join('')) : append(file, text, path.slice(0, -1), lines);
  }
  const word = /\.json$/i.test(file) ? stringify(name) : inline(name);
  if (isScalar(node) && node.range && node.value !== null)
    return put(node.range[0], node.range[1], `[${stringify(String(node.value))}, ${word}]`);
  if (isMap(node)) throw invalid(`${file}: ${path.join('.')} is not written as a list.\nPut it in brackets.`);
  if (!isSeq(node) || !node.flow || !node.range) return append(file, text, path, [`- ${word}`]);
  const end = (node.items.at(-1) as Node | undefined)?.range?.[1];
  return end === undefined ? put(node.range[0] + 1, node.range[0] + 1, word) : put(end, end, `, ${word}`);
}

/** Puts another value in the place of the one at `path`. */
export function replaceScalar(file: string, text: string, path: readonly string[], value: string | boolean): string {
  const node = parseDocument(text).getIn(path, true);
  if (!isScalar(node) || !node.range)
    throw invalid(`${file}: ${path.join('.')} is not written out in its place.\nSet it to ${value} yourself.`);
  return text.slice(0, node.range[0]) + inline(value) + text.slice(node.range[1]);
}
