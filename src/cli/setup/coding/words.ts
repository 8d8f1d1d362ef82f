/** What a person is shown before they agree to a set-up, and after. */

import { join } from 'node:path';
import type { Statement } from '../../../core/grants/statement.ts';
import { type ServerSpec, supplied } from '../../../deployment/variables.ts';
import { messageOf } from '../../../util/errors.ts';
import { procuraOnPath } from '../../../util/programs.ts';
import { visible } from '../../../util/text.ts';
import { indented } from '../../../util/yaml.ts';
import { typed } from '../../print/setup.ts';
import { HOOKS } from '../hooks/index.ts';
import type { Addition } from './servers.ts';
import { policyText, type Setup } from './setup.ts';

const quotedWord = (word: string): string => (/^[\w@%+=:,./~${}-]+$/.test(word) ? word : JSON.stringify(word));

/** All that decides what runs, on one line. */
function lineOf(
  name: string,
  { command, args = [], env = {}, cwd, url, headers = {}, api, oauth }: ServerSpec & { api?: string | undefined },
): string {
  const variables = Object.entries(env).map(([key, value]) => `${key}=${quotedWord(value)}`);
  const sent = Object.entries(headers).map(([key, value]) => `(${key}: ${value})`);
  if (typeof oauth === 'object' && oauth.issuer) sent.push(`(logs in at ${oauth.issuer})`);
  const words = command === undefined ? [url ?? api, ...sent] : [...variables, ...[command, ...args].map(quotedWord)];
  return visible(`${name}: ${words.join(' ')}${cwd ? ` (in ${cwd})` : ''}`);
}

const section = (title: string, lines: readonly string[]): string[] =>
  lines.length > 0 ? [[title, ...indented(lines)].join('\n')] : [];

/** A set-up that came from elsewhere or has changed: what it starts, and what it allows. */
export function review({ found, pending, project }: Setup): string[] {
  if (!found || (found.hasCodingAgent && pending.length === 0)) return [];
  const services = [...found.services.values()].filter(({ command, url, api }) => command ?? url ?? api);
  const policy = policyText(found) ?? JSON.stringify(found.policy, null, 2);
  const settings = [
    found.observe && 'observe is on, so NOTHING IS STOPPED',
    found.store && `the store is ${found.store}`,
    found.webhook && `requests for approval are sent to ${found.webhook.url}`,
    found.slack && `requests for approval are sent to Slack at ${found.slack.url}`,
    found.slack?.signing_secret && 'they can be ANSWERED from Slack',
    found.mail && `requests for approval are sent by mail through ${found.mail.url}`,
    ...[...found.obligations.values(), ...found.hints.values()].map(
      (each) =>
        typeof each === 'object' &&
        'url' in each &&
        lineOf(`calls are sent${each.secret_args ? ', WITH THEIR SECRETS,' : ''} to`, each),
    ),
    ...Array.from(found.stateProviders.values(), (each) => lineOf("the agent's state is asked of", each)),
    found.people.size > 0 && `it knows ${Array.from(found.people.values(), ({ id }) => id).join(', ')}`,
    found.tenants && 'it names files of other tenants',
    ...found.profiles.map(({ path }) => `it takes declarations of tools from ${typed(path)}`),
    ...found.issuers.map(({ url }) => `it trusts tokens of ${url}`),
  ];
  const opening = found.hasCodingAgent ? pending : [`${typed(project.file)} will guard a coding agent from now on.`];
  return [
    opening.map((line) => visible(line.charAt(0).toUpperCase() + line.slice(1))).join('\n'),
    ...section(
      'It starts or reaches these, outside any sandbox:',
      services.map((each) => lineOf(each.name, each)),
    ),
    ...section(
      'It also says:',
      settings.filter((each) => typeof each === 'string' && each !== '').map((each) => visible(String(each))),
    ),
    ...section(
      `Its policy${typeof found.policy === 'string' ? `, ${typed(found.policy)}` : ''}:`,
      policy.trimEnd().split(/\r?\n/),
    ),
  ];
}

export const starting = (additions: readonly Addition[]): string[] =>
  section(
    'These MCP servers will be started now to read their tools, and later by Procura, outside any sandbox:',
    additions.map(({ listed, shared, grant }) =>
      lineOf(`${listed.name} (${listed.path}${grant ? `, no longer under the grant ${grant}` : ''})`, shared.server),
    ),
  );

export const hooking = ({ unhooked, project }: Setup): string[] =>
  section(
    "Procura's hooks will be put in:",
    unhooked.map((path) => typed(join(project.root, path))),
  );

export function lapsed({ authority_id, revocation }: Statement): string[] {
  const status = revocation?.status ?? 'active';
  const fix = status === 'suspended' ? `procura grants resume ${authority_id}` : 'procura wrap --new-grant';
  return status === 'active'
    ? []
    : [`warning: the grant ${authority_id} is ${status}, so every call is refused. See "${fix}".`];
}

export const leftOut = ({ servers }: Setup): string[] => [
  ...servers.skipped.map(({ name, why }) => `${visible(name)} is left as it is: ${why}.`),
  ...servers.elsewhere.map(({ name, why }) => `${visible(name)} is not wrapped, so each call of it asks: ${why}.`),
  ...servers.unguarded.map(({ name, why }) => `${visible(name)} is NOT WRAPPED, so each call of it asks: ${why}`),
];

/** A colleague's clone has none of the secrets. */
export function lackingVariables({ project: { config } }: Setup): string[] {
  return [...(config?.services.values() ?? [])].flatMap((service) => {
    try {
      if (config && (service.command ?? service.url)) supplied(service, config);
      return [];
    } catch (error) {
      return `warning: ${messageOf(error)}`;
    }
  });
}

/** What stands between the files and a client that uses them. */
export function obstacles({ clients, where }: Setup): string[] {
  const missing =
    'warning: "procura" is not on PATH, so the hooks will refuse every call. Install it with "npm install -g".';
  return [
    ...(procuraOnPath() || clients.length === 0 ? [] : [missing]),
    ...clients.flatMap((client) => HOOKS[client].obstacles(where)),
  ];
}
