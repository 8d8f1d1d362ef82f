/** Whether each client will call Procura, and which of its MCP servers it reaches without. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Config } from '../../deployment/config/config.ts';
import type { Client, ClientName, Surroundings } from '../../gateways/agent/client.ts';
import { CLIENTS } from '../../gateways/agent/clients/index.ts';
import { programAt } from '../../gateways/agent/sandbox/requirements.ts';
import { ProcuraError } from '../../util/errors.ts';
import { originalOf } from '../setup/coding/client-files.ts';
import { DIALECTS } from '../setup/coding/dialects.ts';
import { isOff, type Listed, listedElsewhere, listedOf, textAt, wrappedService } from '../setup/coding/entries.ts';
import { HOOKS } from '../setup/hooks/index.ts';
import { isGuarded } from '../setup/wrap/client-file.ts';
import { type Check, failed, passed, unguarded } from './check.ts';

export function hasHooks(client: ClientName, { folder }: Config): boolean {
  return HOOKS[client].files.some(({ path, remove }) => {
    try {
      const text = textAt(join(folder, path));
      return text !== undefined && remove(text) !== text;
    } catch (error) {
      // The client's own check reports a file that cannot be read.
      if (error instanceof ProcuraError) return false;
      throw error;
    }
  });
}

/** Nothing for a client that is neither installed nor a part of the project. */
export function checkClient(client: ClientName, config: Config, where: Surroundings): Check[] {
  const { files, obstacles } = HOOKS[client];
  const { title } = CLIENTS[client] as Client;
  const { root } = where;
  const mend = `Run "procura wrap ${client}".`;
  const stale = files.filter(({ path, install }) => {
    const text = textAt(join(root, path));
    return install(text) !== text;
  });
  const wasWrapped = files.some(({ path }) => originalOf({ root, state: config.state }, path));
  if (!wasWrapped && !hasHooks(client, config)) {
    const { signs, paths } = DIALECTS[client];
    const isUsed = programAt(client) ?? [...signs, ...paths].find((path) => existsSync(join(root, path)));
    if (!isUsed) return [];
    const found = unguarded(client, `There is ${isUsed}, and ${title} has no hooks here. ${mend}`);
    return [found, ...unwrappedServers(client, where)];
  }
  const problems = [
    ...stale.map(({ path }) => `The hooks in ${path} are missing or changed. ${mend}`),
    ...obstacles(where),
  ];
  return [
    ...problems.map((problem) => failed(client, problem)),
    ...(problems.length === 0 ? [passed(client, `The hooks are in ${files.map(({ path }) => path).join(', ')}.`)] : []),
    ...unwrappedServers(client, where),
  ];
}

function unwrappedServers(client: ClientName, where: Surroundings): Check[] {
  const dialect = DIALECTS[client];
  const disabled = dialect.disabled?.(where) ?? [];
  const isBare = (listed: Listed) =>
    !isOff(listed.stated) && !disabled.includes(listed.name) && !wrappedService(listed) && !isGuarded(listed);
  const found = (fix: string) => (listed: Listed) =>
    unguarded(
      client,
      `The MCP server ${listed.name} in ${listed.path} is not wrapped, so no rule sees what its tools do. ${fix}`,
    );
  return [
    ...listedOf(dialect, where.root)
      .filter(isBare)
      .map(found(`Run "procura wrap ${client}".`)),
    ...listedElsewhere(dialect, where).filter(isBare).map(found('Move it to the project to wrap it.')),
  ];
}
