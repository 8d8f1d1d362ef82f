import type { Command } from 'commander';
import type { Role } from '../../ledger/rows/identity.ts';
import { refusal } from '../../util/errors.ts';
import { suggest, warn } from '../../util/text.ts';
import { formatInstant } from '../../util/time.ts';
import { configOf, listed, namedTenant, sharedOf, wantsJson, withTenant } from '../command.ts';
import { actToEnd } from '../ending.ts';
import { print, printJson } from '../output.ts';
import { DEFAULT_PORT, LOOPBACK, portFlag, serveUntilStopped } from './serve.ts';

interface Options {
  as?: string;
  role?: string[];
  port?: string;
  run?: string;
}

export function addConsole(program: Command): void {
  const command = program
    .command('console')
    .description('print a one-time link to the web console, and serve it if nothing does')
    .option('--as <id>', 'the person whom it logs in (default: this account, which no rule can name)')
    .option('--role <roles>', 'approver, operator, auditor or none (default: all three)', listed)
    .option('--run <id>', 'open the timeline of this run of a coding agent')
    .option('--port <number>', `where to listen, if no server runs (default: ${DEFAULT_PORT}, or any free one)`);
  command.action(async ({ as, role, port, run }: Options) => {
    const listen = { host: LOOPBACK, port: portFlag(port ?? DEFAULT_PORT), orAnyPort: port === undefined };
    const { consoleUrl, isServed } = await import('../../deployment/config/origin.ts');
    const { issueLink } = await import('../../server/identity/admin.ts');
    const shared = await sharedOf(command);
    // A link finds the server of this process by its `serve`.
    const config = { ...(await configOf(command)), serve: shared.serve };
    const roles = role && (await rolesFlag(role));
    const { link, isRunning } = await withTenant(config, async (tenant) => ({
      link: await issueLink(tenant, as, roles),
      // `serve.url` names a server that runs elsewhere, unless a port is asked for here.
      isRunning: (await isServed(config, tenant.store)) || (config.serve.url !== undefined && port === undefined),
    }));
    const show = async () => {
      const url = `${consoleUrl(config, run === undefined ? '' : `runs/${encodeURIComponent(run)}`)}#login=${link.secret}`;
      const expiresAt = formatInstant(link.expiresAtMs);
      await (wantsJson(command) ? printJson({ url, ...link.person, expiresAt, serving: !isRunning }) : print(url));
      const serving = isRunning ? '' : ' The console is served until you press Ctrl-C.';
      if (!wantsJson(command)) warn(`this link logs in ${link.person.id}, once, within 10 minutes.${serving}`);
    };
    await (isRunning ? show() : serveUntilStopped(shared, listen, show));
  });

  const ending = command.command('logout <person>').description("end a person's sessions and unused links");
  actToEnd(ending, 'ended', 'each session', async (tenant, [person]) => {
    const where = namedTenant(ending) === undefined ? 'all tenants' : 'this tenant';
    const ended = await (await import('../../server/identity/admin.ts')).logOut(tenant, person, where);
    return { json: { person, ended }, text: () => `Sessions and links of ${person} that were ended: ${ended}.` };
  });
}

async function rolesFlag(given: readonly string[]): Promise<Role[]> {
  const { CONSOLE_ROLES } = await import('../../deployment/config/console.ts');
  const words = [...CONSOLE_ROLES, 'none'];
  const unknown = given.find((role) => !words.includes(role));
  if (unknown === undefined) return CONSOLE_ROLES.filter((role) => given.includes(role));
  throw refusal('ARGUMENTS_INVALID', `--role: "${unknown}" is not a role of the console. ${suggest(unknown, words)}`);
}
