/** `wrap CLIENT` and `unwrap CLIENT`: a set-up for coding agents, which can be committed. */
import { dirname, join } from 'node:path';
import type { Command } from 'commander';
import { CLIENT_NAMES, type ClientName } from '../gateways/agent/client.ts';
import { refusal } from '../util/errors.ts';
import { visible, warn } from '../util/text.ts';
import { namedTenant, REFUSED, show } from './command.ts';
import { agreedTo } from './confirm.ts';
import { filesOf, toolsOf, typed, warnAbout } from './init.ts';
import { restore } from './setup/coding/client-files.ts';
import { clientsFound, projectFile } from './setup/coding/place.ts';
import { Setup } from './setup/coding/setup.ts';
import { Undoing } from './setup/coding/undo.ts';
import { hooking, lapsed, leftOut, obstacles, review, starting } from './setup/coding/words.ts';

const fileOf = (command: Command): string =>
  projectFile(command.optsWithGlobals().config ?? (process.env.PROCURA_CONFIG || undefined));

export async function wrapClient(client: ClientName | undefined, command: Command): Promise<void> {
  const { observe, newGrant } = command.opts();
  if (namedTenant(command) !== undefined)
    throw refusal('ARGUMENTS_INVALID', "a coding agent works as the configuration's own tenant.\nLeave --tenant out.");
  const file = fileOf(command);
  const setup = new Setup(file, client ? [client] : clientsFound(dirname(file)), observe);
  const { project, clients, found, servers } = setup;
  if (clients.length === 0 && !found)
    throw refusal('ARGUMENTS_INVALID', `no coding agent was found.\nName one: procura wrap ${CLIENT_NAMES.join('|')}`);

  const preview = [
    ...(found ? review(setup) : [`${typed(file)} and its policy will be written, and the agent gets a grant.`]),
    ...hooking(setup),
    ...starting(servers.additions),
  ];
  if (preview.length > 0 && !(await agreedTo(command, `${preview.join('\n\n')}\n`))) return;
  const { wrapped, declared, paths, grant } = await setup.apply(servers.additions, { newGrant });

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
    warnings: [...leftOut(setup), ...lapsed(grant), ...obstacles(setup)],
    exitCode: servers.unguarded.length > 0 ? REFUSED : 0,
  });
}

export async function unwrapClient(client: ClientName | undefined, command: Command): Promise<void> {
  const undoing = new Undoing(fileOf(command));
  const edits = (client ? [client] : CLIENT_NAMES).flatMap((each) => undoing.editsOf(each));
  const files = edits.map(({ path }) => join(undoing.site.root, path));
  const lines = edits.map(
    ({ to }, index) => `  ${typed(files[index] as string)}${to === undefined ? ' (removed)' : ''}`,
  );
  const preview = ["Procura's hooks and gateways will be taken out of:", ...lines, ''].join('\n');
  if (edits.length > 0 && !(await agreedTo(command, preview))) return;
  restore(undoing.site, edits);
  for (const { name, why } of undoing.lost) warn(`${visible(name)} is still wrapped: ${why}.`);
  await show(command, {
    json: { restored: files, lost: undoing.lost },
    text: () =>
      edits.length > 0
        ? 'Restored. Restart the client. The configuration, the policy and the log are kept.'
        : 'There is nothing that "procura wrap" wrote.',
    exitCode: undoing.lost.length > 0 ? REFUSED : 0,
  });
}
