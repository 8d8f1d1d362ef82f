import type { Command } from 'commander';
import type { Config } from '../../deployment/config/config.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import type { Tokens } from '../../gateways/mcp/oauth/flow.ts';
import type { Target } from '../../gateways/mcp/oauth/target.ts';
import { LATE, within } from '../../util/deadline.ts';
import { messageOf, ProcuraError, refusal } from '../../util/errors.ts';
import { visible, warn } from '../../util/text.ts';
import { MINUTE_MS } from '../../util/time.ts';
import { act, configIn, listed, REFUSED, type Result, serviceNamed, wantsJson, withTenant } from '../command.ts';
import { confirmed } from '../confirm.ts';
import { print } from '../output.ts';
import { commandFor, filesOf, toolsOf } from '../print/setup.ts';
import type { Project } from '../setup/project.ts';

const WAIT_MINUTES = 10;

interface Flags {
  principal?: string;
  scope?: string[];
  profiles?: boolean;
}

type Say = (text: string) => unknown;

const aside: Say = (text) => process.stderr.write(`${text}\n`);

const PRINCIPAL_OPTION = [
  '--principal <id>',
  "whose account it is (default: the principal of the service's grant)",
] as const;

export function addLogin(program: Command): void {
  const login = program
    .command('login')
    .description("connect a person's account at an MCP server that needs OAuth")
    .argument('<service>')
    .option(...PRINCIPAL_OPTION)
    .option('--scope <scopes>', 'what to ask for besides the usual scopes; repeatable', listed)
    .option('--no-profiles', 'draft the tools by guessing, even for a server that has a profile');
  act<Flags>(login, (tenant, [name], flags) => logIn(tenant, name, flags, wantsJson(login) ? aside : print));

  const logout = program
    .command('logout')
    .description("disconnect a person's account, and have its tokens revoked")
    .argument('<service>')
    .option(...PRINCIPAL_OPTION);
  act<Flags>(logout, async (tenant, [service], flags) => {
    const { changeOf } = await import('../../engine/admin/operator.ts');
    const { disconnectAccount } = await import('../../gateways/mcp/oauth/logins.ts');
    const { asWrapped } = await import('../setup/wrap/originals.ts');
    const principal = await principalOf(tenant, service, flags);
    const declared = tenant.config.services.get(service);
    const ended = await disconnectAccount(
      tenant,
      service,
      declared && asWrapped(tenant.config, declared),
      principal,
      changeOf(),
    );
    if (!ended) throw refusal('CREDENTIAL_NOT_FOUND', `${principal} has no account connected at ${service}`);
    const revoked = ended.isRevoked
      ? 'and revoked'
      : 'here. The server did not revoke them, so end the access there too';
    return {
      json: { service, principal, revoked: ended.isRevoked },
      text: () => `${visible(principal)} is logged out of ${visible(service)}. The tokens are erased ${revoked}.`,
    };
  });
}

async function principalOf(tenant: Tenant, service: string, { principal }: Flags): Promise<string> {
  const { checkedName } = await import('../../engine/admin/operator.ts');
  const { principalFor } = await import('../setup/principal.ts');
  return checkedName('--principal', principal ?? (await principalFor(tenant, service)));
}

async function logIn(tenant: Tenant, name: string, flags: Flags, say: Say): Promise<Result> {
  const { config } = tenant;
  const { changeOf } = await import('../../engine/admin/operator.ts');
  const { targetOf } = await import('../../gateways/mcp/oauth/target.ts');
  const { connectAccount, vaultOf } = await import('../../gateways/mcp/oauth/logins.ts');
  const { asWrapped } = await import('../setup/wrap/originals.ts');
  const { draftTools, isUndrafted } = await import('../setup/accounts.ts');
  const { Project } = await import('../setup/project.ts');
  const target = targetOf(asWrapped(config, serviceNamed(config, name)), config);
  const vault = vaultOf(tenant, target, await principalOf(tenant, name, flags));
  const project = new Project(config.file?.path as string, flags);
  const mayDraft = () =>
    config.tenant === config.ownTenant && isUndrafted(serviceNamed(project.config as Config, name));

  // The tools come first, so that a gateway which sees the login finds them declared.
  const drafted = await authorized(say, target, vault, flags, async (tokens) => {
    try {
      return mayDraft() ? await draftTools(project, target, tokens.access) : undefined;
    } catch (error) {
      if (error instanceof ProcuraError) return error;
      throw error;
    } finally {
      await connectAccount(vault, tokens, changeOf());
    }
  });
  const declared = drafted instanceof ProcuraError ? undefined : drafted;
  const done = `${visible(vault.principal)} is logged in to ${name}.`;
  const failure =
    drafted instanceof ProcuraError && `its tools were not drafted: ${drafted.message}\nLog in again to retry.`;
  return {
    json: { service: name, principal: vault.principal, tools: declared?.tools, ...project.written },
    text: () => [declared && toolsOf(declared), filesOf(project), done].filter(Boolean).join('\n\n'),
    warnings: failure ? [failure] : (declared?.warnings ?? []).map((each) => `warning: ${visible(each)}`),
    exitCode: failure ? REFUSED : 0,
  };
}

/** Sends the person to the authorization server, and gives `keep` the tokens that they come back with. */
async function authorized<T>(
  say: Say,
  target: Target,
  { tenant, principal }: { tenant: Tenant; principal: string },
  { scope }: Flags,
  keep: (tokens: Tokens) => Promise<T>,
): Promise<T> {
  const { begin, finish } = await import('../../gateways/mcp/oauth/flow.ts');
  const { listen } = await import('../../gateways/mcp/oauth/loopback.ts');
  const { createInterface } = await import('node:readline');
  const { oauth, name } = target.service;
  const loopback = await listen(typeof oauth === 'object' ? oauth.redirect_uri : undefined);
  const input = process.stdin.isTTY ? createInterface({ input: process.stdin }) : undefined;
  try {
    const { url, attempt } = await begin(tenant, target, loopback.redirectUri, scope);
    const answered = loopback.answer(attempt.state, async (answer) => keep(await finish(target, attempt, answer)));
    input?.on('line', (line) => loopback.paste(line) || warn('that is not the address that this login ends at'));
    const paste = input ? 'If your browser is on another machine, paste the address that it ends at here.\n' : '';
    const words = `To connect the account of ${visible(principal)} at ${name}, open:\n\n  ${url}\n\n${paste}`;
    await say(words);
    const result = await within(WAIT_MINUTES * MINUTE_MS, answered);
    if (result === LATE) throw refusal('LOGIN_FAILED', `nobody logged in within ${WAIT_MINUTES} minutes`);
    return result;
  } finally {
    input?.close();
    loopback.close();
  }
}

interface Offering {
  /** The services for which a person at a terminal is asked. The others are only named. */
  readonly offered: readonly string[];
  readonly tenant?: string | undefined;
}

/** Ends a set-up: says which services still need a login, and offers to make it. It prints on standard error. */
export async function offerLogins(project: Project, { offered, tenant: named }: Offering): Promise<void> {
  const needing = [...(project.config?.services.values() ?? [])].filter(({ oauth }) => oauth);
  if (needing.length === 0) return;
  const { loginId } = await import('../../ledger/identity/logins.ts');
  const { takesLogin } = await import('../../gateways/mcp/oauth/target.ts');
  const offer = async (tenant: Tenant, name: string) => {
    if ((await tenant.row('logins', loginId(await principalOf(tenant, name, {}), name)))?.sealed) return;
    const later = `${name} needs a login. Its calls are refused until you run "${commandFor(project)} login ${name}".`;
    if (!offered.includes(name) || !(await confirmed(`${name} needs a login. Log in now?`))) return warn(later);
    try {
      const { text, warnings = [] } = await logIn(tenant, name, { profiles: project.usesProfiles }, aside);
      aside(await text());
      for (const warning of warnings) warn(warning);
    } catch (error) {
      if (!(error instanceof ProcuraError)) throw error;
      warn(`${messageOf(error)}\n${later}`);
    }
  };
  for (const { name } of needing.filter(takesLogin))
    await withTenant(await configIn(project.file, named), (tenant) => offer(tenant, name), { isQuiet: true });
}
