/** The list of servers in a client's file, read and changed in place. */
import { findNodeAtLocation } from 'jsonc-parser';
import { type Json, type JsonObject, objectOr } from '../../../util/json.ts';
import { checkedTree, parsed, put, sourceOf, splice } from '../jsonc.ts';
import { uniqueMembers } from '../wrap/client-file.ts';

/** New values for some keys of an entry. Undefined removes one. */
export type Changes = Readonly<Record<string, Json | undefined>>;

export interface Format {
  /** All that the file says. Throws with the place of a mistake. */
  parse(file: string, text: string): JsonObject;
  /** Changes the table at `path`, and no other byte. */
  change(file: string, text: string, path: readonly [list: string, name: string], changes: Changes): string;
}

/** A value on one line, spaced as people write it. */
function jsonOf(value: Json): string {
  if (Array.isArray(value)) return `[${value.map(jsonOf).join(', ')}]`;
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  const members = Object.entries(value).map(([key, each]) => `${JSON.stringify(key)}: ${jsonOf(each)}`);
  return members.length > 0 ? `{ ${members.join(', ')} }` : '{}';
}

/** How far down a repeated key could hide a server, or part of one. */
const UNIQUE_TO_DEPTH = 4;

export const JSONC: Format = {
  parse(file, text) {
    if (text.trim() === '') return {};
    const tree = checkedTree(file, text);
    let level = [tree];
    for (let depth = 0; depth < UNIQUE_TO_DEPTH; depth++)
      level = level.flatMap((node) => [...uniqueMembers(file, text, node).values()]);
    return objectOr(parsed(sourceOf(text, tree)));
  },
  change(file, text, path, changes) {
    const node = findNodeAtLocation(checkedTree(file, text), [...path]);
    if (!node) return text;
    // What is added goes in first, so that it has a neighbour to take its indentation from.
    const source = Object.entries(changes)
      .sort(([, a], [, b]) => Number(a === undefined) - Number(b === undefined))
      .reduce(
        (entry, [key, value]) => put(entry, [key], value === undefined ? undefined : jsonOf(value)),
        sourceOf(text, node),
      );
    return splice(text, node.offset, node.length, source);
  },
};
