/** `wrap CLIENT` and `unwrap CLIENT`: a set-up for coding agents, which can be committed. */

import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Command } from 'commander';
import { CLIENT_NAMES, type ClientName } from '../../gateways/agent/client.ts';
import { refusal } from '../../util/errors.ts';
import { visible } from '../../util/text.ts';
import { namedConfig, namedTenant, REFUSED, show, wantsJson } from '../command.ts';
import { agreedTo } from '../confirm.ts';
import { filesOf, toolsOf, typed, warnAbout } from '../print/setup.ts';
import { restore } from '../setup/coding/client-files.ts';
import { clientsFound, projectFile } from '../setup/coding/place.ts';
import { Setup } from '../setup/coding/setup.ts';
import { pathsOf, Undoing } from '../setup/coding/undo.ts';
import { hooking, lackingVariables, lapsed, leftOut, obstacles, review, starting } from '../setup/coding/words.ts';
import { wrappedFiles } from '../setup/wrap/originals.ts';
import { planUnwrap } from '../setup/wrap/unwrap.ts';
import { offerLogins } from './login.ts';

const fileOf = (command: Command): string => projectFile(namedConfig(command));

export async function wrapClient(client: ClientName | undefined, command: Command): Promise<void> {
  const { newGrant } = command.opts();
  if (namedTenant(command) !== undefined)
    throw refusal('ARGUMENTS_INVALID', "a coding agent works as the configuration's own tenant.\nLeave --tenant out.");
  const file = fileOf(command);
  const setup = new Setup(file, client ? [client] : clientsFound(dirname(file)), command.opts());
  const { project, clients, found, servers } = setup;
  if (clients.length === 0 && !found)
    throw refusal('ARGUMENTS_INVALID', `no coding agent was found.\nName one: procura wrap ${CLIENT_NAMES.join('|')}`);

  const preview = [
    ...(found ? review(setup) : [`${typed(file)} and its policy will be written, and the agent gets a grant.`]),
    ...hooking(setup),
    ...starting(servers.additions),
  ];
  if (preview.length > 0 && !(await agreedTo(command, `${preview.join('\n\n')}\n`))) return;
  const { wrapped, declared, paths, grant } = await setup.apply(servers.additions, { newGrant, accepts: true });
  const { offerChanges } = await import('../setup/live.ts');
  await offerChanges(project, [...(found?.services.keys() ?? [])], command);

  await warnAbout(
    project,
    declared.flatMap(({ warnings }) => warnings),
  );
  const changed = paths.map((path) => join(project.root, path));
  const files = [filesOf(project), ...changed.map((each) => `Changed ${typed(each)}`)].join('\n').trim();
  const restart = changed.length > 0 ? ' Restart the client.' : '';
  const guarded = clients.length > 0 ? `guards ${clients.join(', ')}` : 'is accepted';
  const next = `The set-up ${guarded}, under the grant ${grant.authority_id}.${restart}\n"procura doctor" tries it, and "procura unwrap" undoes it.`;
  await show(command, {
    json: {
      clients,
      grant: grant.authority_id,
      wrapped: wrapped.map(({ listed, service }) => ({ name: listed.name, service })),
      unguarded: [...servers.unguarded, ...servers.elsewhere],
      skipped: servers.skipped,
      created: project.written.created,
      changed: [...project.written.changed, ...changed],
    },
    text: () => [...declared.map(toolsOf), files, next].filter(Boolean).join('\n\n'),
    warnings: [...leftOut(setup), ...lackingVariables(setup), ...lapsed(grant), ...obstacles(setup)],
    exitCode: servers.unguarded.length > 0 || process.exitCode ? REFUSED : 0,
  });
  const mayAsk = !command.opts().yes && !wantsJson(command);
  await offerLogins(project, { offered: mayAsk ? [...(project.config?.services.keys() ?? [])] : [] });
}

export async function unwrapClient(client: ClientName | undefined, command: Command): Promise<void> {
  const file = fileOf(command);
  const undoing = new Undoing(file);
  const { root, state } = undoing.site;
  const clients = client ? [client] : CLIENT_NAMES;
  const edits = clients.flatMap((each) => undoing.editsOf(each));
  const removed = edits.filter(({ to }) => to === undefined).map(({ path }) => join(root, path));
  const ofClients = clients.flatMap(pathsOf).map((path) => join(root, path));
  const asFiles = wrappedFiles({ state, folder: root }).filter(
    (each) => existsSync(each) && (!client || ofClients.includes(each)),
  );
  const files = [...new Set([...edits.map(({ path }) => join(root, path)), ...asFiles])];

  const lines = files.map((each) => `  ${typed(each)}${removed.includes(each) ? ' (removed)' : ''}`);
  const preview = ["Procura's hooks and gateways will be taken out of:", ...lines, ''].join('\n');
  if (files.length > 0 && !(await agreedTo(command, preview))) return;
  restore(undoing.site, edits);
  // An entry that was taken over from "wrap FILE" is now as that left it.
  for (const each of asFiles.filter(existsSync)) planUnwrap(each, file).apply();
  await show(command, {
    json: { restored: files, lost: undoing.lost },
    text: () =>
      files.length > 0
        ? 'Restored. Restart the client. The configuration, the policy and the log are kept.'
        : 'There is nothing that "procura wrap" wrote.',
    warnings: undoing.lost.map(({ name, why }) => `${visible(name)} is still wrapped: ${why}.`),
    exitCode: undoing.lost.length > 0 ? REFUSED : 0,
  });
}
