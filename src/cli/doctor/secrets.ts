/** The project's secret files, and the secrets that no sandbox hides. Only names are reported. */
import { join, relative } from 'node:path';
import { listed } from '../../analysis/check/finding.ts';
import type { Tool } from '../../core/request/tool.ts';
import { AGENT_SERVICE } from '../../deployment/config/coding-agent.ts';
import { findTool } from '../../deployment/config/config.ts';
import { loadPolicy } from '../../deployment/policy.ts';
import { worksiteOf } from '../../deployment/worksite.ts';
import { holdsCredential } from '../../gateways/agent/sandbox/profile.ts';
import type { termsOf } from '../../gateways/agent/sandbox/run.ts';
import { isFolder, isWithin, realPath } from '../../resolve/paths.ts';
import { objectSource } from '../../util/document.ts';
import { git } from '../../util/git.ts';
import { maskedCommand } from '../../util/secrets.ts';
import { type Check, unguarded } from './check.ts';

export type Terms = Awaited<ReturnType<typeof termsOf>>;

export const named = (paths: readonly string[], { places: { root } }: Terms): string =>
  listed(paths.map((path) => (isWithin(root, path) ? relative(root, path) : path)));

/** The files that `site` keeps from the agent, besides Procura's own. */
export const secretFiles = ({ config, places }: Terms, site: Terms['site']): string[] =>
  (site.secretsIn(places.root) ?? []).filter(
    (path) => !isFolder(path) && !isWithin(realPath(config.state), path) && holdsCredential(path),
  );

export function exposedSecrets(terms: Terms): Check[] {
  const { config, site, repository } = terms;
  const starter = loadPolicy(objectSource({ default: 'allow', starter: [AGENT_SERVICE] }, 'starter'), config.folder);
  const wellKnown = secretFiles(terms, worksiteOf(config, starter, findTool(config, `${AGENT_SERVICE}/read`) as Tool));
  const denied = new Set(secretFiles(terms, site));
  const readable = wellKnown.filter((path) => !denied.has(path));
  const inGit = new Set(
    repository &&
      git(repository.top, ['ls-files', '-z'])
        ?.split('\0')
        .map((path) => join(repository.top, path)),
  );
  const tracked = [...new Set([...denied, ...wellKnown])].filter((path) => inGit.has(path));
  const settings = repository ? settingsWithTokens(repository.top) : [];
  return [
    readable.length > 0 && `The policy lets the agent read ${named(readable, terms)}.`,
    tracked.length > 0 &&
      `Git tracks ${named(tracked, terms)}, so a script can read that from the repository. Take it out of git, and replace the secrets.`,
    settings.length > 0 &&
      `The agent can read .git/config, which has a credential in ${listed(settings)}. Use a credential helper, and replace the credential.`,
  ].flatMap((detail) => (detail ? unguarded('secrets', detail) : []));
}

/** A setting's own name can be a URL with a password, so of such a one only the section is given. */
function settingsWithTokens(top: string): string[] {
  const entries = git(top, ['config', '--local', '--includes', '--list', '-z'])?.split('\0') ?? [];
  const hasToken = (text: string) => maskedCommand(text) !== text || /https?:\/\/[\w-]{32,}@/.test(text);
  const keys = entries.flatMap((entry) => (hasToken(entry.replace('\n', '=')) ? entry.split('\n', 1) : []));
  return [...new Set(keys.map((key) => (hasToken(key) || key.includes('@') ? `[${key.split('.', 1)}]` : key)))];
}
