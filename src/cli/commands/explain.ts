import { randomUUID } from 'node:crypto';
import type { Command } from 'commander';
import type { Tool } from '../../core/request/tool.ts';
import { projectOf } from '../../deployment/config/checked.ts';
import type { Config } from '../../deployment/config/config.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import type { AgentCall, CallOptions } from '../../engine/call.ts';
import type { Engine } from '../../engine/engine.ts';
import type { Explanation } from '../../engine/explain.ts';
import type { OperationCall } from '../../gateways/mcp/operations.ts';
import { messageOf, refusal } from '../../util/errors.ts';
import { isObject, type Json, type JsonObject, parseJson } from '../../util/json.ts';
import { suggest, warn } from '../../util/text.ts';
import { act, REFUSED } from '../command.ts';
import { columns, fields } from '../output.ts';
import { describeUsage } from '../print/grants.ts';
import { describeWhy } from '../print/why.ts';

type Options = Omit<CallOptions, 'hints' | 'grant'> & {
  args: string;
  hints?: string;
  grant?: string;
  confined?: boolean;
};

export function addExplain(program: Command): void {
  const command = program
    .command('explain')
    .description('show why a recorded call got its verdict, or what a call would get; nothing is reserved')
    .argument('<call>', 'SERVICE/TOOL to try a call; or part of an id, a path, a command or an invoice to find one')
    .option('--grant <id>', "the grant to call under (default: the wrapped server's, or the coding agent's)")
    .option('--args <json>', 'the arguments', '{}')
    .option('--actor <id>', "who calls (default: the grant's actor)")
    .option('--purpose <purpose>', 'the purpose that the call names')
    .option('--context <name>', 'the context that it is made in')
    .option('--nonce <nonce>', 'its nonce')
    .option('--hints <json>', "the host's hints")
    .option('--confined', 'as if a coding agent made it in the sandbox of "procura run"');
  act<Options>(command, async (tenant, [action], { confined = false, ...options }) => {
    const { hasCodingAgent, services } = tenant.config;
    const hasFlags = command.options.some((each) => command.getOptionValueSource(each.attributeName()) === 'cli');
    if (!hasFlags && !services.has(/^([^/\s]+)\/\S+$/.exec(action)?.[1] ?? ''))
      return (await import('./explain-recorded.ts')).explainRecorded(tenant, action);
    const { wrappedGrants } = await import('../setup/principal.ts');
    const given = options.grant ?? wrappedGrants(tenant.config, action.split('/')[0] as string)[0];
    if (!hasCodingAgent && given === undefined) command.error("error: required option '--grant <id>' not specified");
    const { codingGrant } = await import('../../engine/admin/coding-grants.ts');
    const grant = given ?? (await codingGrant(tenant));
    const { findTool } = await import('../../deployment/config/config.ts');
    const { Engine } = await import('../../engine/engine.ts');
    const { explain } = await import('../../engine/explain.ts');
    const args = json('--args', options.args);
    const hints = options.hints === undefined ? undefined : (json('--hints', options.hints) as CallOptions['hints']);
    const declaredTool = findTool(tenant.config, action);
    const cast = declaredTool ? undefined : await castOf(tenant.config, action, args);
    const tool = declaredTool ?? cast?.tool;
    if (!tool) {
      const declared = [...tenant.config.services.values()].flatMap(({ tools }) =>
        [...tools.values()].map((each) => each.action),
      );
      warn(`"${action}" is not a declared tool. ${suggest(action, declared)}`);
    }
    const schemas = declaredTool && (await schemasOf(tenant, declaredTool));
    const engine = new Engine(tenant);
    const explanation = await explain(engine, {
      action,
      tool,
      args: cast?.args ?? args,
      schemas,
      options: { ...options, grant, hints },
      agent: tool && (hasCodingAgent || confined) ? await agentCall(engine, tool, grant, confined) : undefined,
    });
    const why = await (await import('../../analysis/why.ts')).whyOf(tenant, explanation);
    return {
      json: { ...explanation, causes: undefined, why },
      text: () => describe(explanation, describeWhy(why, projectOf(tenant.config))),
      exitCode: explanation.effect === 'allow' ? 0 : REFUSED,
    };
  });
}

/** A call in a new session, for which only the approvals that outlast a run stand. */
async function agentCall(
  { tenant, worksites }: Engine,
  tool: Tool,
  grant: string,
  isConfined: boolean,
): Promise<AgentCall> {
  const { actorsOf } = await import('../../core/grants/chain.ts');
  const isKnown = await tenant.row('grants', grant);
  const actors = isKnown ? actorsOf((await tenant.authority(grant)).chain) : [];
  const hides = isConfined ? worksites.hiddenFrom(tool, actors) : undefined;
  return { run: randomUUID(), actors, hides };
}

function json(flag: string, text: string) {
  try {
    return parseJson(text, 1000);
  } catch (error) {
    throw refusal('ARGUMENTS_INVALID', `${flag} cannot be read: ${messageOf(error)}`);
  }
}

/** A request such as `files/resources/read`, which nobody declares, as the gateway would decide it. */
async function castOf(
  config: Config,
  action: string,
  params: Json,
): Promise<Omit<OperationCall, 'restore'> | undefined> {
  const { hasServer } = await import('../../gateways/mcp/upstream/connect.ts');
  const { asCall, operationsOf, serverRequestAsCall } = await import('../../gateways/mcp/operations.ts');
  const [name = '', ...method] = action.split('/');
  const service = config.services.get(name);
  if (!service || !hasServer(service) || !isObject(params)) return undefined;
  const asked = [operationsOf(service), method.join('/'), params] as const;
  return asCall(...asked) ?? serverRequestAsCall(...asked);
}

/** The schema that the gateway would hold the call to. The server is started only if none is pinned. */
async function schemasOf(tenant: Tenant, tool: Tool): Promise<readonly JsonObject[]> {
  const { hasServer } = await import('../../gateways/mcp/upstream/connect.ts');
  const { probe } = await import('../../gateways/mcp/upstream/probe.ts');
  const { acceptedDefinition } = await import('../../engine/pins.ts');
  const { entryOf } = await import('../../gateways/mcp/catalogue/catalogue.ts');
  const { principalFor } = await import('../setup/principal.ts');
  const service = tenant.config.services.get(tool.service);
  if (!service || !hasServer(service)) return [];
  try {
    const pinned = service.pin ? await acceptedDefinition(tenant, service, tool) : undefined;
    const definition =
      pinned ?? (await probe(service, tenant, await principalFor(tenant, service.name))).get(tool.name);
    if (!definition) throw new Error('the server does not offer the tool');
    return entryOf(definition, definition).schemas;
  } catch (error) {
    warn(`the arguments were not held against the server's schema: ${messageOf(error)}`);
    return [];
  }
}

function describe({ effect, reasonCodes, steps, usage, waived }: Explanation, why: string): string {
  return [
    `${effect}${reasonCodes.length > 0 ? ` (${reasonCodes.join(', ')})` : ''}`,
    waived && 'OBSERVE MODE: the call would run all the same.',
    why,
    columns(steps.map(({ step, result, detail }, index) => [`${index + 1} ${step}`, result, detail])),
    fields(usage.flatMap(describeUsage)),
  ]
    .filter(Boolean)
    .join('\n\n');
}
