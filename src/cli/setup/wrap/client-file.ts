/** The servers in the configuration of Claude Desktop, Claude Code, Cursor or VS Code. */
import { homedir } from 'node:os';
import { basename, dirname, resolve } from 'node:path';
import { findNodeAtLocation, type Node } from 'jsonc-parser';
import { realPath } from '../../../resolve/paths.ts';
import { isObject, type JsonObject, listOr, objectOr } from '../../../util/json.ts';
import { invalid, readExact, writeWhole } from '../files.ts';
import { checkedTree, parsed, placeOf, sourceOf, splice } from '../jsonc.ts';
import { quoted } from '../yaml.ts';

export const MAX_SERVERS = 500;

export interface Entry {
  readonly name: string;
  readonly path: readonly string[];
  readonly source: string;
  readonly value: JsonObject;
  /** The project that it belongs to. Absent for a server that the client starts in every project. */
  readonly workspace: string | undefined;
  /** VS Code's `inputs`. */
  readonly inputs: readonly JsonObject[];
}

export interface Rewrite {
  readonly entry: Entry;
  readonly source: string;
}

function workspaceOf(file: string): string | undefined {
  const folder = dirname(resolve(file));
  if (basename(file) === '.mcp.json') return folder;
  const isOfEditor = ['.vscode', '.cursor'].includes(basename(folder));
  return isOfEditor && realPath(dirname(folder)) !== realPath(homedir()) ? dirname(folder) : undefined;
}

/** Clients take the last of two equal keys and editors the first, so either choice could leave a server unguarded. */
export function uniqueMembers(file: string, text: string, node: Node | undefined): Map<string, Node> {
  const members = new Map<string, Node>();
  for (const { children = [] } of node?.type === 'object' ? (node.children ?? []) : []) {
    const [key, value] = children as [Node, Node];
    if (members.has(key.value))
      throw invalid(`${placeOf(file, text, key.offset)}: ${quoted(key.value)} is here twice.\nRemove one of them.`);
    members.set(key.value, value);
  }
  return members;
}

export function entriesOf(file: string): Entry[] {
  const text = readExact(file);
  const membersOf = (node: Node | undefined) => uniqueMembers(file, text, node);
  const root = membersOf(checkedTree(file, text));
  const settings = membersOf(root.get('mcp'));
  const inputsNode = root.get('inputs') ?? settings.get('inputs');
  const inputs = listOr(inputsNode && parsed(sourceOf(text, inputsNode))).map(objectOr);
  const own = workspaceOf(file);
  const lists = [
    { at: ['mcpServers'], node: root.get('mcpServers'), workspace: own },
    { at: ['servers'], node: root.get('servers'), workspace: own },
    { at: ['mcp', 'servers'], node: settings.get('servers'), workspace: own },
    ...Array.from(membersOf(root.get('projects')), ([folder, project]) => ({
      at: ['projects', folder, 'mcpServers'],
      node: membersOf(project).get('mcpServers'),
      workspace: resolve(folder),
    })),
  ].filter(({ node }) => node?.type === 'object');
  if (lists.length === 0)
    throw invalid(`${file} has no "mcpServers" or "servers".\nGive an MCP client's configuration, such as .mcp.json.`);

  const entries = lists.flatMap(({ at, node, workspace }) =>
    Array.from(membersOf(node), ([name, server]): Entry => {
      for (const member of membersOf(server).values()) membersOf(member);
      const source = sourceOf(text, server);
      const value = parsed(source);
      return { name, path: [...at, name], source, value: isObject(value) ? value : {}, workspace, inputs };
    }),
  );
  if (entries.length > MAX_SERVERS) throw invalid(`${file} has more than ${MAX_SERVERS} servers`);
  return entries;
}

/** Changes these entries and no other byte. It reads the file again, because a running client writes to it too. */
export function rewrite(file: string, rewrites: readonly Rewrite[]): void {
  const text = readExact(file);
  const tree = checkedTree(file, text);
  const edits = rewrites.map(({ entry, source }) => {
    const node = findNodeAtLocation(tree, [...entry.path]);
    if (node && sourceOf(text, node) === entry.source) return { ...node, source };
    throw invalid(`${file}: ${quoted(entry.name)} has changed meanwhile, so the file was left alone.\nRun this again.`);
  });
  const changed = edits
    .sort((a, b) => b.offset - a.offset)
    .reduce((whole, { offset, length, source }) => splice(whole, offset, length, source), text);
  checkedTree(file, changed);
  writeWhole(file, changed);
}

export const labelOf = ({ name, path }: Entry): string => (path[0] === 'projects' ? `${name} (in ${path[1]})` : name);

/** Whether an entry starts a gateway, however it was written. */
export function isGuarded({ value }: Pick<Entry, 'value'>): boolean {
  const words = [value.command, ...listOr(value.args)].map(String);
  const before = words.slice(0, Math.max(0, words.indexOf('mcp')));
  // Other programs have a cli/main.js too.
  const hasGrant = words.some((word) => word.startsWith('--grant'));
  return before.some(
    (word) => /(^|[\\/])procura(@.*|\.cmd)?$/.test(word) || (hasGrant && /cli[\\/]main\.js$/.test(word)),
  );
}

export interface Gateway {
  readonly cli: string;
  readonly service: string;
  readonly grant: string;
  readonly config: string;
  /** The index of `config` among the arguments. */
  readonly configAt: number;
}

/** What an entry says, if it has the form that `wrap` writes. */
export function gatewayOf(entry: Pick<Entry, 'value'>): Gateway | undefined {
  const args = listOr(entry.value.args).map(String);
  const [cli = '', verb, service = ''] = args;
  const configAt = args.indexOf('--config') + 1;
  const [config, grant = ''] = [args[configAt], args[args.indexOf('--grant') + 1]];
  const hasForm = isGuarded(entry) && cli.endsWith('main.js') && verb === 'mcp' && configAt > 0;
  return hasForm && config !== undefined ? { cli, service, grant, config, configAt } : undefined;
}
