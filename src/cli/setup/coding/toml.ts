/** Changes TOML in place, whether a server is written as a table, with dotted keys or inline. */
import { type AST, getStaticTOMLValue, ParseError, parseTOML } from 'toml-eslint-parser';
import { tomlValue } from '../../../gateways/agent/clients/settings.ts';
import type { Json, JsonObject } from '../../../util/json.ts';
import { invalid } from '../files.ts';
import { splice } from '../jsonc.ts';
import type { Format } from './format.ts';

type Path = readonly (string | number)[];

/** A table's header or a pair, with its whole path. `depth` is how much of that the text around it supplies. */
interface Placed {
  readonly node: AST.TOMLTable | AST.TOMLKeyValue;
  readonly path: Path;
  readonly depth: number;
}

function treeOf(file: string, text: string): AST.TOMLProgram {
  try {
    // A space in the place of the byte-order mark keeps every offset.
    return parseTOML(text.replace(/^\ufeff/, ' '), { tomlVersion: '1.1' });
  } catch (error) {
    if (error instanceof ParseError) throw invalid(`${file}:${error.lineNumber}: this is not TOML: ${error.message}`);
    throw invalid(`${file}: it is nested too deeply`);
  }
}

function placedIn(nodes: readonly Placed['node'][], above: Path): Placed[] {
  return nodes.flatMap((node) => {
    const isTable = node.type === 'TOMLTable';
    const path = isTable ? node.resolvedKey : [...above, ...getStaticTOMLValue(node.key)];
    const inner = isTable ? node.body : node.value.type === 'TOMLInlineTable' ? node.value.body : [];
    return [{ node, path, depth: above.length }, ...placedIn(inner, path)];
  });
}

const placesOf = (file: string, text: string): Placed[] => placedIn(treeOf(file, text).body[0].body, []);

const isUnder = (path: Path, prefix: Path): boolean => prefix.every((key, index) => path[index] === key);

const keyOf = (key: string | number): string => (/^[\w-]+$/.test(String(key)) ? String(key) : tomlValue(String(key)));

const lineStart = (text: string, offset: number): number => text.lastIndexOf('\n', offset - 1) + 1;

function lineEnd(text: string, offset: number): number {
  const length = text.slice(offset).search(/\r?\n/);
  return length < 0 ? text.length : offset + length;
}

/** Takes out a pair or a table's header, with its line unless a comment is left there. */
function without(text: string, { node }: Placed): string {
  const [from, to] = node.range;
  if (node.parent.type === 'TOMLInlineTable') {
    const siblings: readonly AST.TOMLNode[] = node.parent.body;
    const [previous, next] = [-1, 1].map((step) => siblings[siblings.indexOf(node) + step]);
    const [start, end] = next ? [from, next.range[0]] : [previous?.range[1] ?? from, to];
    return splice(text, start, end - start);
  }
  const end = node.type === 'TOMLTable' ? text.indexOf(']', node.key.range[1]) + 1 : to;
  const rest = text.slice(end, lineEnd(text, end));
  if (rest.trim() !== '') return splice(text, from, end - from + rest.search(/\S/));
  const start = lineStart(text, from);
  return splice(text, start, (text.indexOf('\n', end) + 1 || text.length) - start);
}

function removed(file: string, text: string, path: Path): string {
  // From the last to the first, so that each pair goes before the header above it.
  const found = placesOf(file, text).findLast((each) => isUnder(each.path, path));
  return found ? removed(file, without(text, found), path) : text;
}

function written(file: string, given: string, path: Path, value: Json): string {
  const own = placesOf(file, given).find((each) => each.path.length === path.length && isUnder(each.path, path))?.node;
  if (own?.type === 'TOMLKeyValue') {
    const [from, to] = own.value.range;
    return splice(given, from, to - from, tomlValue(value));
  }
  const text = removed(file, given, path);
  const entry = path.slice(0, -1);
  const sibling = placesOf(file, text).findLast(
    (each) => each.node.type === 'TOMLKeyValue' && each.depth <= entry.length && isUnder(each.path, entry),
  );
  if (!sibling) throw invalid(`${file}: ${entry.map(keyOf).join('.')} has no key of its own`);
  const { range, parent } = sibling.node;
  const pair = `${path.slice(sibling.depth).map(keyOf).join('.')} = ${tomlValue(value)}`;
  if (parent.type === 'TOMLInlineTable') return splice(text, range[1], 0, `, ${pair}`);
  const margin = text.slice(lineStart(text, range[0]), range[0]).replace('\ufeff', '');
  return splice(text, lineEnd(text, range[1]), 0, `${text.includes('\r\n') ? '\r\n' : '\n'}${margin}${pair}`);
}

export const TOML: Format = {
  parse: (file, text) => getStaticTOMLValue(treeOf(file, text)) as JsonObject,
  change: (file, text, path, changes) =>
    Object.entries(changes)
      // What is added goes in first, so that it has a neighbour to stand by.
      .sort(([, a], [, b]) => Number(a === undefined) - Number(b === undefined))
      .reduce(
        (whole, [key, value]) =>
          value === undefined ? removed(file, whole, [...path, key]) : written(file, whole, [...path, key], value),
        text,
      ),
};
