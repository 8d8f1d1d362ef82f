/** What Claude Code needs in the sandbox. */
import { join, resolve } from 'node:path';
import { type JsonObject, objectOr, parseJson, valueAt } from '../../../util/json.ts';
import { mainCheckoutOf } from '../../../util/project.ts';
import type { Needs, Surroundings } from '../client.ts';
import { type Access, bedrock, joined, vertex } from './clouds.ts';
import { HANDLERS, withHandlers } from './hook-entries.ts';
import { serviceOf } from './servers.ts';
import * as settings from './settings.ts';
import { addresses, asJson, isOn, merged, settingsIn, without } from './settings.ts';

export const claudeFolder = ({ home, env }: Surroundings): string =>
  resolve(env.CLAUDE_CONFIG_DIR || join(home, '.claude'));

export const claudeStateFile = ({ home, env }: Surroundings): string =>
  resolve(env.CLAUDE_CONFIG_DIR || home, '.claude.json');

const SHOWN = [
  'CLAUDE.md',
  'rules',
  'skills',
  'agents',
  'commands',
  'hooks',
  'output-styles',
  'plugins',
  'keybindings.json',
];

/** Either variable makes Claude Code skip every hook. */
const HOOKS_ON = { CLAUDE_CODE_SIMPLE: '0', CLAUDE_CODE_SAFE_MODE: '0' };

const QUIET = {
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: '1',
};

function accessOf(where: Surroundings): Access {
  const { env } = where;
  const own = {
    keys: ['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN', 'ANTHROPIC_CUSTOM_HEADERS', 'CLAUDE_CODE_OAUTH_TOKEN'],
  };
  if (isOn(env.CLAUDE_CODE_USE_BEDROCK))
    return joined(own, bedrock(where), { hosts: addresses(env.ANTHROPIC_BEDROCK_BASE_URL) });
  if (isOn(env.CLAUDE_CODE_USE_VERTEX))
    return joined(own, vertex(where, env.CLOUD_ML_REGION ?? 'us-east5'), {
      hosts: addresses(env.ANTHROPIC_VERTEX_BASE_URL),
    });
  if (isOn(env.CLAUDE_CODE_USE_FOUNDRY)) {
    const url = env.ANTHROPIC_FOUNDRY_BASE_URL ?? `https://${env.ANTHROPIC_FOUNDRY_RESOURCE}.services.ai.azure.com`;
    return joined(own, { hosts: addresses(url), keys: ['ANTHROPIC_FOUNDRY_API_KEY'] });
  }
  return joined(own, {
    hosts: addresses(env.ANTHROPIC_BASE_URL, 'https://api.anthropic.com', 'https://platform.claude.com'),
  });
}

/** The user's state without any server and without other projects. The person has accepted this one for Procura. */
function stateOf(where: Surroundings): JsonObject {
  const state = settingsIn(claudeStateFile(where));
  const folders = [where.root, mainCheckoutOf(where.root) ?? where.root];
  const trusted = (folder: string) => ({
    ...without(valueAt(state, ['projects', folder]), 'mcpServers', 'history'),
    hasTrustDialogAccepted: true,
  });
  const projects = Object.fromEntries(folders.map((folder) => [folder, trusted(folder)]));
  return { ...without(state, 'mcpServers', 'githubRepoPaths'), projects };
}

export function claudeNeeds(args: readonly string[], where: Surroundings, home: string): Needs {
  settings.refuseOptions(args, 'Claude Code', '--bare', '--safe-mode');
  const folder = claudeFolder(where);
  const user = settingsIn(join(folder, 'settings.json'));
  const { values, rest } = settings.takeOption(args, '--settings');
  const given = merged(
    ...values.map((each) => (/^\s*\{/.test(each) ? parseJson(each, 64) : settingsIn(resolve(each)))),
  );
  const variables = Object.entries(merged(user.env, given.env)).map(([name, value]) => [name, String(value)]);
  const access = accessOf({ ...where, env: { ...where.env, ...Object.fromEntries(variables) } });
  const servers = objectOr(settingsIn(join(where.root, '.mcp.json')).mcpServers);
  // Settings on the command line come before the project's. Claude Code runs equal hooks once.
  const imposed = merged(given, {
    hooks: withHandlers(given.hooks, HANDLERS.claude),
    disableAllHooks: false,
    sandbox: { enabled: false },
    env: HOOKS_ON,
    enabledMcpjsonServers: Object.keys(servers).filter((name) => serviceOf(servers[name], where.root)),
  });
  return {
    hosts: access.hosts,
    keys: access.keys,
    env: { ...access.env, ...QUIET, ...HOOKS_ON, CLAUDE_CONFIG_DIR: undefined },
    sources: { '.claude': folder },
    shown: SHOWN.map((name) => `.claude/${name}`),
    files: [
      ...access.files,
      { path: '.claude.json', text: asJson(stateOf(where)) },
      {
        path: '.claude/settings.json',
        text: asJson({ ...user, env: settings.withoutSecrets(objectOr(user.env), access.keys) }),
      },
      { path: '.claude/procura.json', text: asJson(imposed), fixed: true },
    ],
    logins: ['.claude/.credentials.json'],
    kept: ['.claude/projects', '.claude/plans', '.claude/file-history'],
    args: ['--settings', join(home, '.claude/procura.json'), ...rest],
    isHeadless: settings.hasOption(args, '-p', '--print', '--bg', '--background'),
  };
}
