/** The set-up that `procura run` makes sure of each time it starts. */

import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isWrittenHere, keptFolder } from '../../../deployment/acceptance.ts';
import type { Config } from '../../../deployment/config/config.ts';
import type { ClientName } from '../../../gateways/agent/client.ts';
import { refusal } from '../../../util/errors.ts';
import { digest } from '../../../util/json.ts';
import { findConfig } from '../../../util/project.ts';
import { visible, visibleLines, warn } from '../../../util/text.ts';
import { offerLogins } from '../../commands/login.ts';
import { confirmed } from '../../confirm.ts';
import { typed } from '../../print/setup.ts';
import { projectFile } from './place.ts';
import type { Addition } from './servers.ts';
import { Setup } from './setup.ts';
import { lackingVariables, lapsed, leftOut, review, starting } from './words.ts';

const say = (parts: readonly string[]) => process.stderr.write(`${visibleLines(parts.join('\n\n'))}\n\n`);

/** It exists for a server that the person refused or that failed, so that no later start asks about the same again. */
function refusalMark(config: Config | undefined, { listed, shared }: Addition): string | undefined {
  const folder = config && keptFolder(config);
  return (
    folder && join(folder, 'left-unwrapped', digest([listed.path, listed.name, JSON.stringify(shared)]).slice(-32))
  );
}

/** Gives the path of the configuration. `file` is one that the person named. All that it prints goes to standard error. */
export async function setUpToRun(
  file: string | undefined,
  client: ClientName | undefined,
  { yes = false }: { yes?: boolean },
): Promise<string> {
  const setup = new Setup(projectFile(file), client ? [client] : []);
  const { project, found, servers } = setup;
  await requireConsent(setup, yes);
  const fresh = servers.additions.filter(
    (each) => !each.isKnown && (yes || !existsSync(refusalMark(found, each) ?? '')),
  );
  const agreed = await agreedAmong(fresh, setup, yes);
  const additions = servers.additions.filter((each) => each.isKnown || agreed.includes(each));

  let wrapped: readonly Addition[] = [];
  if (setup.isUnfinished || additions.length > 0) {
    const outcome = await setup.apply(additions);
    const { created, changed } = project.written;
    const files = [...created, ...changed, ...outcome.paths.map((path) => join(project.root, path))];
    if (files.length > 0)
      warn(`set up ${files.map(typed).join(', ')}. "procura unwrap" takes it out of the client's files.`);
    for (const warning of outcome.declared.flatMap(({ warnings }) => warnings)) warn(`warning: ${visible(warning)}`);
    for (const line of [...leftOut(setup), ...lackingVariables(setup), ...lapsed(outcome.grant)]) warn(line);
    wrapped = outcome.wrapped;
  } else for (const line of lapsed(await setup.grant())) warn(line);

  for (const addition of (process.stdin.isTTY ? fresh : agreed).filter((each) => !wrapped.includes(each))) {
    const mark = refusalMark(project.config, addition) as string;
    mkdirSync(dirname(mark), { recursive: true });
    writeFileSync(mark, '');
  }
  const names = servers.additions
    .filter((each) => !additions.includes(each) && !each.grant)
    .map(({ listed }) => visible(listed.name));
  if (names.length > 0)
    warn(
      `not wrapped, so started inside the sandbox, with each call asking: ${names.join(', ')}.\nWrap them with "procura wrap ${client}".`,
    );
  await offerLogins(project, { offered: yes ? [] : wrapped.map(({ service }) => service) });
  return project.file;
}

/** Throws unless the person stands behind the Procura files that are there. */
async function requireConsent(setup: Setup, yes: boolean): Promise<void> {
  const { found, pending, project } = setup;
  if (!found || (found.hasCodingAgent && pending.length === 0)) return;
  const files = [project.file, ...(typeof found.policy === 'string' ? [found.policy] : [])];
  // Below another project, the files may be the work of that one's agent.
  const isOwn = () => !findConfig(dirname(project.root)) && files.every((each) => isWrittenHere(each) === true);
  const wouldAsk = process.stdin.isTTY && [...found.services.values()].some(({ command, url }) => command ?? url);
  if (!found.hasCodingAgent && !wouldAsk && isOwn()) return;
  if (yes || process.stdin.isTTY) say(review(setup));
  if (yes || (await confirmed('Accept this set-up?'))) return;
  const why =
    pending.join('\n') || `${project.file} may have come from elsewhere, and does not guard a coding agent yet.`;
  throw refusal('SETUP_NOT_ACCEPTED', `${why}\nRead it, and accept it with "procura wrap".`);
}

/** The servers that may be started outside the sandbox. */
async function agreedAmong(fresh: Addition[], { found, project }: Setup, yes: boolean): Promise<Addition[]> {
  if (fresh.length === 0) return [];
  if (!yes && !process.stdin.isTTY) {
    // Once an agent has run here, a file that was written here may be the agent's.
    const isFirst = !found && !existsSync(join(project.root, '.procura'));
    return fresh.filter(({ listed }) => isFirst && isWrittenHere(join(project.root, listed.path)) === true);
  }
  say(starting(fresh));
  return yes || (await confirmed('Wrap them?')) ? fresh : [];
}
