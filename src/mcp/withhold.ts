import { dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Chain } from '../authority/chain.ts';
import { ANY } from '../authority/pattern.ts';
import { isObject, type Json, type JsonObject } from '../base/json.ts';
import type { Service } from '../config/config.ts';
import { isFolder, pathOfSegments } from '../request/path.ts';
import { META, objectAt } from './jsonrpc.ts';

/** Requests with which a server would look into the agent: its folders, and its model with its context. */
export const isInspection = (method: Json | undefined): boolean =>
  method === 'roots/list' || method === 'sampling/createMessage';

export const WITHHELD = "Procura withholds the client's roots and sampling from this server.";

function capabilitiesFor(service: Service, offered: Json | undefined): JsonObject {
  const { roots, sampling, ...rest } = isObject(offered) ? offered : {};
  const tasks = objectAt(rest, 'tasks');
  const { sampling: samplingTasks, ...requests } = objectAt(tasks, 'requests') ?? {};
  return {
    ...rest,
    ...(samplingTasks !== undefined && { tasks: { ...tasks, requests } }),
    ...(service.roots === 'grant' && { roots: {} }),
  };
}

/** A request's parameters as the server may see them: without roots, sampling, or what is addressed to Procura. */
export function forServer(service: Service, method: string, params: JsonObject | undefined): JsonObject | undefined {
  const visible =
    method === 'initialize' ? { ...params, capabilities: capabilitiesFor(service, params?.capabilities) } : params;
  const meta = objectAt(params, '_meta');
  if (!meta) return visible;
  const entries = Object.entries(meta)
    .filter(([key]) => !key.startsWith('procura/'))
    .map(([key, value]) => [key, key === META.capabilities ? capabilitiesFor(service, value) : value]);
  return { ...visible, _meta: Object.fromEntries(entries) };
}

/** The answer to `roots/list` for a service with `roots: grant`. */
export function grantedRoots({ leaf }: Chain): JsonObject {
  const folders = leaf.patterns.flatMap(({ parts, deep }) => {
    if ((parts[0] ?? 'file:') !== 'file:') return [];
    const wild = parts.indexOf(ANY);
    const path = pathOfSegments(['file:', '', ...(parts.slice(2, wild < 0 ? undefined : wild) as string[])]);
    return [deep || wild >= 0 || isFolder(path) ? path : dirname(path)];
  });
  return { roots: [...new Set(folders)].map((folder) => ({ uri: pathToFileURL(folder).href })) };
}
