/** Tells a client's MCP servers that are Procura's gateways, which decide their own calls, from all others. */
import { basename, join, resolve } from 'node:path';
import { type Json, type JsonObject, listOr, objectOr } from '../../../util/json.ts';
import { DIST } from '../../../util/package.ts';
import { type Call, other, type Use } from './calls.ts';

/** The words after `procura`, if these start it. */
function procuraArguments([program = '', ...args]: readonly string[], root: string): readonly string[] | undefined {
  if (program === 'procura') return args;
  const [script = '', ...rest] = args;
  const isNode = program === process.execPath || /^node(js|\.exe)?$/.test(basename(program));
  const isOurs =
    resolve(root, script) === join(DIST, 'cli', 'main.js') || script.endsWith('/node_modules/procura/dist/cli/main.js');
  return isNode && isOurs ? rest : undefined;
}

/** The service of an entry that starts `procura mcp SERVICE`. opencode has one list for the command and its arguments. */
export function serviceOf(entry: Json | undefined, root: string): string | undefined {
  const { command, args, url, httpUrl, tcp } = objectOr(entry);
  if (url || httpUrl || tcp) return undefined;
  const words = [command, ...listOr(args)].flat();
  if (!words.every((word) => typeof word === 'string')) return undefined;
  const [verb, service] = procuraArguments(words, root) ?? [];
  return verb === 'mcp' && !service?.startsWith('-') ? service : undefined;
}

/** The call of a tool that could be of any of these entries. Clients change names, so two can become alike. */
export function callOn(entries: readonly (Json | undefined)[], use: Use): Call {
  const services = entries.map((entry) => serviceOf(entry, use.where.root));
  const [service] = services;
  return service === undefined || services.includes(undefined) ? other(use) : { service, args: use.input.all };
}

/** The entries with whose prefix a tool's name starts, the longest name first. */
export const entriesFor = (name: string, servers: JsonObject, prefixOf: (server: string) => string): Json[] =>
  Object.entries(servers)
    .filter(([server]) => name.startsWith(prefixOf(server)))
    .sort(([a], [b]) => b.length - a.length)
    .map(([, entry]) => entry);

/** The call of a client's own tool for resources, which asks every server unless one is named. */
export function resourceCall(server: string | undefined, servers: JsonObject, use: Use): Call {
  if (server !== undefined) return callOn([servers[server]], use);
  const entries = Object.values(servers);
  return entries.length === 0 ? { tool: 'internal', args: { name: use.name } } : callOn(entries, use);
}
