/** `wrap FILE` and `unwrap FILE`: each server gets a grant of its own, and its entry names this machine's paths. */

import { basename } from 'node:path';
import type { Command } from 'commander';
import { visible, warn } from '../../util/text.ts';
import { configFile, namedTenant, REFUSED, wantsJson } from '../command.ts';
import { agreedTo } from '../confirm.ts';
import { fields, print, printJson } from '../output.ts';
import { commandFor, filesOf, toolsOf, typed, warnAbout } from '../print/setup.ts';
import type { Change } from '../setup/wrap/unwrap.ts';
import type { Wrapped } from '../setup/wrap/wrap.ts';
import { offerLogins } from './login.ts';

export async function wrapFile(file: string, command: Command): Promise<void> {
  const { Project } = await import('../setup/project.ts');
  const { Wrapping } = await import('../setup/wrap/wrap.ts');
  const project = new Project(configFile(command), command.opts());
  const wrapping = new Wrapping(file, project, namedTenant(command));
  await wrapping.plan();
  const { additions, repairs, unguarded, skipped } = wrapping;
  const changes = [...additions, ...repairs];
  const config = typed(project.file);
  const effects = changes.map((change) =>
    'known' in change && !change.known
      ? `${change.service} will be started once and declared in ${config}, with a new grant for all its tools.`
      : `${change.service} is declared in ${config}. Its grant, ${change.grant}, will be issued if it is new.`,
  );
  const isAgreed = changes.length > 0 && (await agreed(command, file, changes, effects));
  const wrapped = isAgreed ? await wrapping.apply() : [];
  const { offerChanges } = await import('../setup/live.ts');
  if (isAgreed || changes.length === 0) await offerChanges(project, wrapping.served, command);

  await warnAbout(project, [...wrapping.warnings, ...wrapped.flatMap(warningsOf)]);
  if (wrapped.length > 0 && import.meta.url.includes('/_npx/'))
    warn("warning: this Procura is in npx's cache, which may be cleared. Install it, and then wrap again.");
  for (const { name, why } of skipped) warn(`${visible(name)} is left as it is: ${why}.`);
  for (const { name, why } of unguarded) warn(`${visible(name)} is NOT GUARDED: ${why}`);
  if (unguarded.length > 0) process.exitCode = REFUSED;
  const offered = command.opts().yes || wantsJson(command) ? [] : wrapped.map(({ service }) => service);
  const logIn = () => offerLogins(project, { offered, tenant: namedTenant(command) });
  if (wantsJson(command)) {
    await logIn();
    const listed = wrapped.map(({ name, service, grant }) => ({ name, service, grant: grant.authority_id }));
    return printJson({ wrapped: listed, unguarded, skipped, ...project.written });
  }
  if (changes.length === 0) return print(`${typed(file)} has no more servers that can be guarded.`);
  if (!isAgreed || wrapped.length === 0) return;
  const next = `Restart the client. "${commandFor(project)} approvals list" shows what waits, and "procura unwrap ${typed(file)}" undoes this.`;
  const other =
    basename(file) === '.mcp.json'
      ? 'These entries hold for this folder alone. "procura wrap claude" writes ones that can be committed.'
      : [];
  const parts = [
    ...wrapped.map(describe),
    [filesOf(project), `Changed ${typed(file)}`].join('\n').trim(),
    next,
    other,
  ].flat();
  await print(`\n${parts.join('\n\n')}`);
  await logIn();
}

function warningsOf({ added, grant: { authority_id, revocation } }: Wrapped): string[] {
  const status = revocation?.status ?? 'active';
  const lapsed = `the grant ${authority_id} is ${status}, so its calls are refused. See "procura grants --help".`;
  return [...(added?.warnings ?? []), ...(status === 'active' ? [] : [lapsed])];
}

function describe({ added, grant }: Wrapped): string {
  const terms = fields([
    ['Grant', grant.authority_id],
    ['Verbs', grant.aars_actions.join(', ')],
    ['Resources', grant.resources.join(' ')],
    ['Expires', grant.expires_at],
  ]);
  return added ? `${toolsOf(added)}\n\n${terms}` : terms;
}

export async function unwrapFile(file: string, command: Command): Promise<void> {
  const { changes, apply } = (await import('../setup/wrap/unwrap.ts')).planUnwrap(file, configFile(command));
  const isAgreed = changes.length > 0 && (await agreed(command, file, changes, ['These servers will run unguarded.']));
  if (isAgreed) apply();
  if (wantsJson(command)) return printJson({ unwrapped: isAgreed ? changes.map(({ entry }) => entry.name) : [] });
  if (changes.length === 0) return print(`${typed(file)} has no entry that "procura wrap" wrote.`);
  if (isAgreed) await print(`\nRestored ${typed(file)}. Restart the client. Its grants stand until you revoke them.`);
}

/** An entry's lines, moved left to where its first one begins. */
function flush(source: string): string {
  const lines = source.replaceAll('\t', '  ').split(/\r\n?|\n/);
  const margin = new RegExp(`^ {0,${lines.at(-1)?.search(/\S/)}}`);
  return lines.map((line) => `${line.replace(margin, '')}\n`).join('');
}

/** Shows the changes, and asks unless `--yes` was given. */
async function agreed(command: Command, file: string, changes: readonly Change[], effects: string[]): Promise<boolean> {
  const { diffLines } = await import('diff');
  const { labelOf } = await import('../setup/wrap/client-file.ts');
  const lines = changes.flatMap(({ entry, shown }) => {
    const [before = '', after = ''] = shown.map(flush);
    const marked = diffLines(before, after).flatMap(({ value, added, removed }) =>
      value
        .split('\n')
        .slice(0, -1)
        .map((line) => `${added ? '+' : removed ? '-' : ' '} ${line}`),
    );
    return [`${typed(file)}: ${visible(labelOf(entry))}`, ...marked, ''];
  });
  return agreedTo(command, [...lines, ...effects].join('\n'));
}
