import type { ClientName } from '../../../gateways/agent/client.ts';
import { HANDLERS } from '../../../gateways/agent/clients/hook-entries.ts';
import { PLUGIN, PLUGIN_HEADING } from '../../../gateways/agent/clients/opencode-plugin.ts';
import { invalid } from '../files.ts';
import type { HookFile, Hooks } from './hooks.ts';
import { claudeObstacles, codexObstacles, geminiObstacles, opencodeObstacles } from './obstacles.ts';
import { settingsFile } from './settings-file.ts';

const isOurPlugin = (text: string): boolean => text.trimStart().startsWith(PLUGIN_HEADING);

const plugin: HookFile = {
  path: '.opencode/plugins/procura.js',
  install(text) {
    if (text?.trim() && !isOurPlugin(text)) throw invalid(`${plugin.path} was not written by Procura.\nRename it.`);
    // git may have given it other line ends.
    return text?.replaceAll('\r\n', '\n') === PLUGIN ? text : PLUGIN;
  },
  remove: (text) => (isOurPlugin(text) ? undefined : text),
};

const IGNORED = 'node_modules\npackage.json\npackage-lock.json\nbun.lock\n';

/** opencode writes this file if it is missing, and does not start where it cannot, as in the sandbox. */
const ignored: HookFile = {
  path: '.opencode/.gitignore',
  install: (text) => text ?? IGNORED,
  remove: (text) => (text.replaceAll('\r\n', '\n') === IGNORED ? undefined : text),
};

export const HOOKS: Readonly<Record<ClientName, Hooks>> = {
  claude: { files: [settingsFile('.claude/settings.json', HANDLERS.claude)], obstacles: claudeObstacles },
  codex: { files: [settingsFile('.codex/hooks.json', HANDLERS.codex)], obstacles: codexObstacles },
  gemini: { files: [settingsFile('.gemini/settings.json', HANDLERS.gemini)], obstacles: geminiObstacles },
  opencode: { files: [plugin, ignored], obstacles: opencodeObstacles },
};
