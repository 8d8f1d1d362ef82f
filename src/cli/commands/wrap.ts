import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { CLIENT_NAMES } from '../../gateways/agent/client.ts';
import { refusal } from '../../util/errors.ts';
import { suggest } from '../../util/text.ts';
import { OBSERVE_OPTION, PROFILES_OPTION } from './init.ts';

const TARGET = `${CLIENT_NAMES.join(', ')}, or the file of another MCP client (default: the clients that are found)`;

export function addWrap(program: Command): void {
  const add = (name: 'wrap' | 'unwrap', description: string) =>
    program
      .command(name)
      .description(description)
      .argument('[client]', TARGET)
      .option('-y, --yes', 'do not ask')
      .action(async (target: string | undefined, _, command: Command) => {
        const client = CLIENT_NAMES.find((each) => each === target);
        if (client || target === undefined) return (await import('./wrap-client.ts'))[`${name}Client`](client, command);
        if (/^[\w-]+$/.test(target) && !existsSync(target))
          throw refusal(
            'ARGUMENTS_INVALID',
            `"${target}" is neither a client nor a file.\n${suggest(target, [...CLIENT_NAMES])}`,
          );
        if (command.opts().newGrant)
          throw refusal('ARGUMENTS_INVALID', '--new-grant is for a client, and not for a file');
        return (await import('./wrap-file.ts'))[`${name}File`](target, command);
      });
  add('wrap', "guard a coding agent's tools and MCP servers, or accept a set-up that was cloned or changed")
    .option('--new-grant', "replace the coding agent's grant, if it was revoked or has expired")
    .option(...OBSERVE_OPTION)
    .option(...PROFILES_OPTION);
  add('unwrap', 'undo "wrap", and keep later edits');
}
