import type { Command } from 'commander';
import { refusal } from '../../util/errors.ts';
import { configFile, repeated, wantsJson } from '../command.ts';
import { print, printJson } from '../output.ts';
import { commandFor, filesOf, toolsOf, typed, warnAbout } from '../print/setup.ts';
import type { Request } from '../setup/init.ts';
import type { Drafting } from '../setup/project.ts';

export const OBSERVE_OPTION = ['--observe', 'record what would be stopped, and stop nothing'] as const;

export const PROFILES_OPTION = ['--no-profiles', 'guess every tool, also of a server that has a profile'] as const;

export function addInit(program: Command): void {
  const command = program
    .command('init')
    .description('draft a configuration, policy, fixtures and grant for an MCP server or an HTTP API')
    .usage('[options] [-- COMMAND...]')
    .argument('[command...]', 'what starts the MCP server, or its URL')
    .option('--openapi <file>', "an HTTP API's description, in place of a command")
    .option('--name <service>', "the service's name (default: from the command or the title)")
    .option('--env <name>', 'a variable to pass on to the server; repeatable', repeated)
    .option(...OBSERVE_OPTION)
    .option(...PROFILES_OPTION);
  command.action(async (words: string[], options: Omit<Request, 'words'> & Drafting) => {
    if (options.openapi !== undefined && words.length > 0)
      throw refusal('ARGUMENTS_INVALID', 'give a command or --openapi, not both');
    if (options.openapi !== undefined && options.env)
      throw refusal(
        'ARGUMENTS_INVALID',
        '--env is for a command.\nAn API gets its variables through "headers" in the configuration.',
      );
    const { Project } = await import('../setup/project.ts');
    const { init } = await import('../setup/init.ts');
    const project = new Project(configFile(command), options);
    const { added, known } = await init(project, { ...options, words });
    await warnAbout(project, added?.warnings ?? []);
    if (wantsJson(command)) return printJson({ ...(added ?? { service: known }), ...project.written });

    const procura = commandFor(project);
    const steps = added && [
      'Read the drafts. Then:',
      ...(project.config?.services.get(added.service)?.oauth ? [`  ${procura} login ${added.service}`] : []),
      `  ${procura} check`,
      `  ${procura} grants issue ${typed(added.grantFile)}`,
      `  ${procura} ${words.length > 0 ? `mcp ${added.service} --grant ${added.grant}` : 'serve'}`,
      ...(words.length > 0 ? [`Or let "${procura} wrap FILE" issue the grant and set up your MCP client.`] : []),
    ];
    const otherwise = known
      ? `This ${words.length > 0 ? 'server' : 'API'} is already declared, as ${known}. To declare it once more, give another --name.`
      : `To guard a server, run "${procura} init -- COMMAND" or "${procura} wrap FILE".`;
    const parts = [added && toolsOf(added), filesOf(project), steps?.join('\n') ?? otherwise];
    await print(parts.filter(Boolean).join('\n\n'));
  });
}
