import { existsSync } from 'node:fs';
import type { Service } from '../../deployment/config/config.ts';
import { refusal } from '../../util/errors.ts';
import { awaitingLogin } from './accounts.ts';
import { type Launch, looksSecret, servicesFor } from './launch.ts';
import { OpenApi } from './openapi/document.ts';
import { draftApi, titleOf } from './openapi/draft.ts';
import type { Added, Project } from './project.ts';
import { draftServer, nameFor } from './server.ts';
import type { DraftedService } from './tool.ts';
import { hostedOf } from './wrap/hosted-entry.ts';

export interface Request {
  /** The server's command line, or its URL. */
  readonly words: readonly string[];
  readonly openapi?: string;
  readonly name?: string;
  /** The variables that the server needs. */
  readonly env?: readonly string[];
}

/** Adds one service to a project, unless it is `known` there. With nothing to add, it only begins the project. */
export async function init(project: Project, request: Request): Promise<{ added?: Added; known?: string }> {
  const { words, openapi, name, env = [] } = request;
  const nameOr = (guess: string): string => {
    const free = project.freeName(name ?? guess);
    if (name === undefined || name === free) return free;
    throw refusal('ARGUMENTS_INVALID', `--name: "${name}" is taken, or cannot name a service.\nTry --name ${free}`);
  };
  if (openapi !== undefined) {
    const api = new OpenApi(openapi);
    const known = [...(project.config?.services.values() ?? [])].find(
      (each) => each.api !== undefined && (name ?? each.name) === each.name && declares(each, draftApi(each.name, api)),
    );
    return known ? { known: known.name } : { added: project.add(draftApi(nameOr(titleOf(api)), api)) };
  }
  const [command, ...args] = words;
  if (command === undefined) {
    project.begin();
    return {};
  }
  if (args.length === 0 && /\s/.test(command) && !existsSync(command))
    throw refusal(
      'ARGUMENTS_INVALID',
      'the command is all one word, and no such program is there.\nWrite it without the quotes around it.',
    );
  if (!env.every((each) => /^[a-z_]\w*$/i.test(each)))
    throw refusal(
      'ARGUMENTS_INVALID',
      '--env takes only a name, so that no value is written.\nSet the variable first.',
    );

  const isUrl = /^https?:\/\//i.test(command);
  if (isUrl && args.length + env.length > 0)
    throw refusal('ARGUMENTS_INVALID', 'a URL takes no arguments and no --env.\nIts "headers" can name variables.');
  const hosted = hostedOf(isUrl ? { url: command } : { command, args }, process.cwd())?.way;
  const passed = env.length > 0 ? Object.fromEntries(env.map((each) => [each, `\${${each}}`])) : undefined;
  const headers = Object.keys(hosted?.headers ?? {}).length > 0 ? hosted?.headers : undefined;
  const launch: Launch = {
    ...(hosted ? { ...hosted, headers } : { command, args, env: passed }),
    cwd: process.cwd(),
    variables: {},
  };
  const { config } = project;
  const known = config && servicesFor(config, launch).find((each) => name === undefined || each.name === name);
  if (known) return { known: known.name };
  const service = nameOr(nameFor(launch));
  const added = project.add(
    await draftServer(service, launch, project).catch((error) => awaitingLogin(service, launch, error)),
  );
  if (isUrl ? looksSecret(command) : args.some((word, index) => looksSecret(word, args[index - 1])))
    added.warnings.push(
      `${added.service}: its ${hosted ? 'settings' : 'args'} may hold a secret. Write \${NAME} there before you commit them.`,
    );
  return { added };
}

/** Whether a service has this very API, with every route of the draft. A second copy would have keys and budgets of its own. */
function declares({ api, tools }: Service, draft: DraftedService): boolean {
  const routes = new Set(Array.from(tools.values(), ({ route }) => route?.text));
  return (
    api === (draft.settings as Pick<Service, 'api'>).api &&
    draft.tools.every(({ declared }) => routes.has(declared.route))
  );
}
