/** What keeps each client from calling the project's hooks outside `procura run`. */
import { join } from 'node:path';
import type { Surroundings } from '../../../gateways/agent/client.ts';
import { claudeFolder } from '../../../gateways/agent/clients/claude-needs.ts';
import { codexFolder, codexHooksIn } from '../../../gateways/agent/clients/codex-needs.ts';
import { geminiFolder, switchesGeminiHooksOff } from '../../../gateways/agent/clients/gemini-needs.ts';
import { isOurs } from '../../../gateways/agent/clients/hook-entries.ts';
import { isOn, merged, settingsIn } from '../../../gateways/agent/clients/settings.ts';
import { digest, type JsonObject, objectOr, valueAt } from '../../../util/json.ts';
import { foldersUpFrom, mainCheckoutOf } from '../../../util/project.ts';

/** Of files of which the later win, the one that decides a setting. */
const deciding = (files: readonly string[], ...path: string[]) =>
  files.map((file) => ({ file, value: valueAt(settingsIn(file), path) })).findLast(({ value }) => value !== undefined);

const byVariables = (env: JsonObject | Surroundings['env'], title: string, ...names: string[]): string[] =>
  names.filter((name) => isOn(env[name])).map((name) => `With ${name} set, ${title} does not call Procura. Unset it.`);

export function claudeObstacles(where: Surroundings): string[] {
  const system = process.platform === 'darwin' ? '/Library/Application Support/ClaudeCode' : '/etc/claude-code';
  const managed = join(system, 'managed-settings.json');
  const ofProject = ['settings.json', 'settings.local.json'].map((name) => join(where.root, '.claude', name));
  const files = [join(claudeFolder(where), 'settings.json'), ...ofProject, managed];
  const off = deciding(files, 'disableAllHooks');
  const env = { ...where.env, ...merged(...files.map((file) => settingsIn(file).env)) } as JsonObject;
  return [
    ...(off?.value === true ? [`${off.file} switches all hooks off. Remove "disableAllHooks" from it.`] : []),
    ...(settingsIn(managed).allowManagedHooksOnly === true
      ? [`${managed} allows only its own hooks. Ask its administrator to add those of .claude/settings.json.`]
      : []),
    ...byVariables(env, 'Claude Code', 'CLAUDE_CODE_SIMPLE', 'CLAUDE_CODE_SAFE_MODE'),
  ];
}

export function codexObstacles(where: Surroundings): string[] {
  const file = join(codexFolder(where), 'config.toml');
  const user = settingsIn(file);
  const folders = [where.root, mainCheckoutOf(where.root) ?? where.root];
  const isTrusted = folders.some((folder) => valueAt(user, ['projects', folder, 'trust_level']) === 'trusted');
  const hasTrustedHooks = folders.some((folder) => {
    const ours = codexHooksIn(join(folder, '.codex/hooks.json')).filter(({ handler }) => isOurs(handler));
    const trusted = ours.filter(({ key, event, handler }) => {
      const { trusted_hash: hash, enabled } = objectOr(valueAt(user, ['hooks', 'state', key]));
      return (
        enabled !== false && hash === digest({ event_name: event, hooks: [{ async: false, ...objectOr(handler) }] })
      );
    });
    return ours.length > 0 && trusted.length === ours.length;
  });
  const off = deciding([file, join(where.root, '.codex/config.toml')], 'features', 'hooks');
  const managed = '/etc/codex/requirements.toml';
  return [
    ...(isTrusted
      ? []
      : ['Codex reads no settings of a project that you have not trusted. Start `codex` here, and trust the folder.']),
    ...(hasTrustedHooks
      ? []
      : [
          'Codex silently skips hooks that you have not trusted. Start `codex` here, type /hooks, and trust the three that run `procura hook codex`.',
        ]),
    ...(off?.value === false
      ? [`${off.file} switches all hooks off. Remove "hooks = false" from its [features].`]
      : []),
    ...(settingsIn(managed).allow_managed_hooks_only === true
      ? [`${managed} allows only its own hooks. Ask its administrator to add those of .codex/hooks.json.`]
      : []),
  ];
}

export function geminiObstacles(where: Surroundings): string[] {
  const user = join(geminiFolder(where), 'settings.json');
  const files = [user, join(where.root, '.gemini/settings.json'), '/etc/gemini-cli/settings.json'];
  const rules = settingsIn(
    where.env.GEMINI_CLI_TRUSTED_FOLDERS_PATH ?? join(geminiFolder(where), 'trustedFolders.json'),
  );
  const byFolder = new Map(
    Object.entries(rules).map(([folder, rule]) => [join(folder, rule === 'TRUST_PARENT' ? '..' : '.'), rule]),
  );
  const nearest = [...foldersUpFrom(where.root)].map((folder) => byFolder.get(folder)).find(Boolean);
  const isTrusted =
    isOn(where.env.GEMINI_CLI_TRUST_WORKSPACE) ||
    deciding([user], 'security', 'folderTrust', 'enabled')?.value === false ||
    (nearest !== undefined && nearest !== 'DO_NOT_TRUST');
  return [
    ...(isTrusted
      ? []
      : [
          'Gemini CLI calls no hooks in a folder that you have not trusted. Start `gemini` here, and trust the folder.',
        ]),
    ...files
      .filter((file) => switchesGeminiHooksOff(settingsIn(file)))
      .map((file) => `${file} switches Procura's hooks off. Remove "hooksConfig" from it.`),
  ];
}

export const opencodeObstacles = ({ env }: Surroundings): string[] =>
  byVariables(env, 'opencode', 'OPENCODE_PURE', 'OPENCODE_DISABLE_PROJECT_CONFIG');
