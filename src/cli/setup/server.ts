/** Drafts a service from a live MCP server. */
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import type { Layout } from '../../core/request/resolver.ts';
import { loadShared, type Service } from '../../deployment/config/config.ts';
import { layoutOf } from '../../deployment/config/layout.ts';
import { profileNamed, profileNames } from '../../deployment/config/profiles.ts';
import { pinOf } from '../../engine/pins.ts';
import { flawAt, mended } from '../../gateways/mcp/catalogue/definition.ts';
import { objectAt } from '../../gateways/mcp/jsonrpc.ts';
import { survey } from '../../gateways/mcp/upstream/probe.ts';
import { isFolder } from '../../resolve/paths.ts';
import { validatorOf } from '../../resolve/schema.ts';
import type { JsonObject } from '../../util/json.ts';
import { programOf, runsHere, stemOf } from '../../util/launchers.ts';
import { isName } from '../../util/text.ts';
import { portableOrHome } from './files.ts';
import { type Launch, portableWords, withVariables } from './launch.ts';
import { profiledTool } from './profiled.ts';
import type { Project } from './project.ts';
import { fits, recognise } from './recognise.ts';
import { argumentsNaming } from './starter.ts';
import { type DraftedService, type DraftedTool, draftTool } from './tool.ts';
import { quoted } from './yaml.ts';

/** A name for a service that was given none: `filesystem` for `npx @scope/server-filesystem`. */
export function nameFor({ command = '', args = [], url }: Launch): string {
  if (url !== undefined) {
    const labels = URL.canParse(url) ? new URL(url).hostname.split('.') : [];
    return labels.findLast((label, index) => index < labels.length - 1 && /^[a-z]/.test(label)) ?? 'server';
  }
  const [program = ''] = programOf([command, ...args]);
  const names = program.split(/[\\/]/).map((part) =>
    stemOf(part)
      .replace(/^@|\b(mcp|server)\b/gi, '')
      .replace(/^\W+|\W+$/g, ''),
  );
  return names.findLast((name) => !/^(index|main|cli|dist|build|src|bin|lib|)$/.test(name)) ?? 'server';
}

/** Starts the server once, and reads what it offers. */
export async function draftServer(name: string, launch: Launch, project: Project): Promise<DraftedService> {
  const { root } = project;
  const { command, args = [], cwd, variables, ...rest } = launch;
  const filled = withVariables(launch, variables);
  const words = [filled.command ?? '', ...(filled.args ?? [])];
  const isLocal = command !== undefined && runsHere(words);
  const given = programOf(words)
    .slice(1)
    .map((word) => word.replace(/^--[\w-]+=/, '').replace(/^~(?=\/|$)/, homedir()))
    .filter((word) => isLocal && word !== '')
    .map((word) => resolve(cwd, word))
    .filter(isFolder);

  // A server that is given no folder may expect to be told one, which only a client could do before.
  const mayUseRoots = isLocal && given.length === 0;
  const start = command === undefined ? {} : { command, args, cwd };
  const config = loadShared({ services: { [name]: { ...start, ...rest, ...(mayUseRoots && { roots: 'grant' }) } } });
  const offered = await survey(withVariables(config.services.get(name) as Service, variables), config);

  const own = project.config?.profiles ?? [];
  const profiles = project.usesProfiles ? profileNames(own).flatMap((each) => profileNamed(each, own) ?? []) : [];
  const profile = recognise(profiles, offered.tools, [...words, filled.url, offered.calledItself].join(' '));
  const layout = layoutOf(filled, cwd, profile?.base);
  const mounted = layout.mounts?.flatMap(({ host }) => host ?? []) ?? [];
  const named = profile && layout.base && !layout.mounts ? [layout.base, ...given] : given;
  const folders = layout.mounts ? mounted.filter(isFolder) : named.length > 0 ? [...new Set(named)] : [cwd];

  const warnings: string[] = [];
  const base = isLocal ? portableOrHome(folders[0] ?? cwd, root) : mounted.length > 0 ? layout.base : undefined;
  const tools = [...offered.tools].flatMap(([tool, definition]): DraftedTool[] => {
    const schema = objectAt(mended(definition), 'inputSchema') ?? {};
    const obstacle = flawAt(launch, definition) ?? obstacleTo(tool, schema);
    if (obstacle) {
      warnings.push(`${name}: the tool ${quoted(tool)} is left out, and so hidden: ${obstacle}.`);
      return [];
    }
    const description = typeof definition.description === 'string' ? definition.description : '';
    const annotations = objectAt(definition, 'annotations') ?? {};
    const known = profile && fits(profile, name, tool, definition) && profile.tools.get(tool);
    if (known) return [profiledTool(name, known, { name: tool, description, schema, pin: pinOf(definition) }, isLocal)];
    const described = { service: name, name: tool, description, schema, annotations, cwd: portableOrHome(cwd, root) };
    const drafted = draftTool({ ...described, base, isMounted: !isLocal });
    return [{ ...drafted, declared: { ...drafted.declared, pin: pinOf(definition) } }];
  });

  const schemes = new Set(offered.uris.flatMap((uri) => /^[a-z][a-z\d+.-]*:/.exec(uri.toLowerCase()) ?? []));
  const hasPaths = tools.some((tool) => tool.profiled?.hasPaths ?? argumentsNaming(tool, 'path').length > 0);
  // A request for roots can come after the list of tools, so its absence proves nothing.
  const usesRoots =
    mayUseRoots && (hasPaths || offered.askedForRoots || tools.some((tool) => /roots/i.test(tool.name)));
  const [program, ...written] = portableWords([command ?? '', ...args], cwd, root);
  const { resources, prompts } = offered.capabilities;
  return {
    name,
    settings: {
      command: command && program,
      args: args.length > 0 ? written : undefined,
      cwd: command === undefined || cwd === root ? undefined : portableOrHome(cwd, root),
      ...rest,
      roots: usesRoots ? 'grant' : undefined,
      profile: profile?.name,
      ...(hasPaths && layoutSettings(layout, launch, profile !== undefined, root)),
      changes: 'ask',
    },
    tools,
    folders: hasPaths || usesRoots || (isLocal && schemes.has('file:')) ? folders : [],
    extra: {
      resources: [
        ...[...schemes].filter((scheme) => scheme !== 'file:').map((scheme) => `${scheme}//**`),
        ...tools.flatMap(({ profiled }) => profiled?.reaches ?? []),
      ],
      verbs: [
        ...(resources || prompts ? (['read'] as const) : []),
        ...(objectAt(offered.capabilities, 'resources')?.subscribe ? (['subscribe'] as const) : []),
      ],
    },
    warnings,
  };
}

/** The layout is read from the command line at each start, unless that has variables which only the client sets. */
function layoutSettings({ base, mounts }: Omit<Layout, 'service'>, launch: Launch, hasProfile: boolean, root: string) {
  const { args = [], cwd, url, variables } = launch;
  const isHidden = [url ?? '', ...args].some((word) =>
    Object.keys(variables).some((each) => word.includes(`\${${each}}`)),
  );
  if (!mounts) return { base: hasProfile && isHidden && base && base !== cwd ? portableOrHome(base, root) : undefined };
  if (mounts.length === 0) return {};
  if (!isHidden) return { mounts: 'command' };
  const places = mounts.map(({ inside, host }) => [inside, host ? portableOrHome(host, root) : null]);
  return { base, mounts: Object.fromEntries(places) };
}

function obstacleTo(name: string, schema: JsonObject): string | undefined {
  if (!isName(name) || ['__proto__', '*', '<<'].includes(name)) return 'its name cannot be declared';
  try {
    validatorOf(schema, true);
    return undefined;
  } catch {
    return 'its schema cannot be compiled';
  }
}
