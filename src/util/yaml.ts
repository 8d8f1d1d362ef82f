/** Writes YAML for people to read, and adds to theirs without touching what they wrote. */
import { isCollection, isMap, isScalar, isSeq, parseDocument } from 'yaml';
import { isObject, stringify } from './json.ts';
import { visible } from './text.ts';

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

export const indented = (lines: readonly string[]): string[] => lines.map((line) => line && `  ${line}`);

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
