/** The YAML of a set-up: new files, and changes to single values in a person's own. */
import { isAbsolute } from 'node:path';
import { isMap, isScalar, isSeq, type Node, parseDocument } from 'yaml';
import { stringify } from '../../util/json.ts';
import { append, comment, entries, inline } from '../../util/yaml.ts';
import { invalid, portable, shipped } from './files.ts';

const MAX_QUOTED_LENGTH = 90;

/** The beginning of someone else's words, in quotes. */
export function quoted(text: string): string {
  const line = text.trim().replace(/\s+/g, ' ');
  return `"${line.length > MAX_QUOTED_LENGTH ? `${line.slice(0, MAX_QUOTED_LENGTH).toWellFormed()}…` : line}"`;
}

/** A new file in `folder`. Its first line tells an editor its schema, if a clone has that at the same place. */
export function fileOf(schema: string, root: string, folder: string, lines: readonly string[]): string {
  const path = portable(shipped(`schemas/${schema}.json`), root, folder);
  const directive = isAbsolute(path) ? [] : [comment(`yaml-language-server: $schema=${path}`)];
  return `${[...directive, ...lines].join('\n')}\n`;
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
