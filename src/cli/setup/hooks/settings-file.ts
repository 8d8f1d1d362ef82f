/** Puts hooks into a client's JSON settings and takes them out, and changes no other byte. */

import { isDeepStrictEqual } from 'node:util';
import type { JSONPath, Node } from 'jsonc-parser';
import { type Handlers, isOurs } from '../../../gateways/agent/clients/hook-entries.ts';
import { type Json, listOr, objectOr, valueAt } from '../../../util/json.ts';
import { invalid } from '../files.ts';
import { append, checkedTree, nodeAt, parsed, put, removeItem } from '../jsonc.ts';
import type { HookFile } from './hooks.ts';

const valueIn = (text: string, ...path: JSONPath): Json | undefined =>
  valueAt(JSON.parse(JSON.stringify(parsed(text))), path.map(String));

const oneLine = (value: Json): string =>
  JSON.stringify(value, null, 1).replace(/\n */g, ' ').replace(/\[ /g, '[').replace(/ \]/g, ']');

/** Clients take the last of two equal keys and this editor the first, so the hooks could end up unused. */
function check(file: string, text: string, events: readonly string[]): void {
  checkedTree(file, text);
  const shapes: [JSONPath, Node['type']][] = [
    [[], 'object'],
    [['hooks'], 'object'],
  ];
  for (const [path, type] of [...shapes, ...events.map((event): (typeof shapes)[0] => [['hooks', event], 'array'])]) {
    const node = nodeAt(text, path);
    const name = path.length > 0 ? `"${path.join('.')}"` : 'it';
    if (node && node.type !== type)
      throw invalid(`${file}: ${name} must be ${type === 'array' ? 'a list' : 'an object'}`);
    const twins = node?.parent?.parent?.children?.filter(({ children }) => children?.[0]?.value === path.at(-1));
    if (twins && twins.length > 1) throw invalid(`${file}: ${name} is here twice.\nRemove one of them.`);
  }
}

function withoutOurs(text: string, event: string): string {
  const groups = listOr(valueIn(text, 'hooks', event)).map((group) => listOr(objectOr(group).hooks));
  const isAllOurs = (handlers: readonly Json[]) => handlers.length > 0 && handlers.every(isOurs);
  if (groups.length > 0 && groups.every(isAllOurs)) return put(text, ['hooks', event], undefined);
  const places = groups.flatMap((handlers, outer): JSONPath[] =>
    isAllOurs(handlers)
      ? [[outer]]
      : handlers.flatMap((handler, inner) => (isOurs(handler) ? [[outer, 'hooks', inner]] : [])),
  );
  return places.reduceRight((rest, place) => removeItem(rest, ['hooks', event, ...place]), text);
}

function withOurs(text: string, event: string, group: Json): string {
  if (listOr(valueIn(text, 'hooks', event)).some((each) => isDeepStrictEqual(each, group))) return text;
  const cleared = withoutOurs(text, event);
  const path = ['hooks', event];
  return nodeAt(cleared, path) ? append(cleared, path, oneLine(group)) : put(cleared, path, oneLine([group]));
}

const isEmpty = (value: Json | undefined): boolean => isDeepStrictEqual(value, {});

export function settingsFile(path: string, handlers: Handlers): HookFile {
  const events = Object.keys(handlers);
  const groups = Object.entries(handlers).map(([event, handler]) => [event, { hooks: [handler] }] as const);
  const whole = Object.fromEntries(groups.map(([event, group]) => [event, [group]]));
  return {
    path,
    install(text) {
      if (!text?.trim()) return `${JSON.stringify({ hooks: whole }, null, 2)}\n`;
      check(path, text, events);
      if (nodeAt(text, ['hooks'])) return groups.reduce((all, [event, group]) => withOurs(all, event, group), text);
      const [, lineBreak = '\n', indent = '  '] = /(\r?\n)([ \t]+)"/.exec(text) ?? [];
      return put(text, ['hooks'], JSON.stringify(whole, null, indent).replaceAll('\n', lineBreak + indent));
    },
    remove(text) {
      if (!text.trim()) return text;
      check(path, text, events);
      const cleared = events.reduce(withoutOurs, text);
      if (cleared === text) return text;
      const left = isEmpty(valueIn(cleared, 'hooks')) ? put(cleared, ['hooks'], undefined) : cleared;
      return /^\s*\{\s*\}\s*$/.test(left) ? undefined : left;
    },
  };
}
