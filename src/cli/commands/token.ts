import type { Command } from 'commander';
import { checkedName } from '../../engine/admin/operator.ts';
import { expand } from '../../util/env.ts';
import { refusal } from '../../util/errors.ts';
import { warn } from '../../util/text.ts';
import { act, durationFlag, serviceNamed } from '../command.ts';
import { print } from '../output.ts';

export function addToken(program: Command): void {
  const command = program
    .command('token <grant>')
    .description('print a Bearer token for a grant and a service')
    .requiredOption('--service <name>', 'its audience')
    .option('--context <name>', "names this run of the agent's memory")
    .option('--for <duration>', 'at most 1h, or 90d for an HTTP API (default: serve.token_ttl)');
  act<{ service: string; context?: string; for?: string }>(command, async (tenant, [grant], options) => {
    const { outOfForce } = await import('../../core/grants/chain.ts');
    const { MAX_SDK_KEY_TTL_MS, MAX_TOKEN_TTL_MS } = await import('../../deployment/config/serve.ts');
    const { serviceUrn } = await import('../../server/identity/access.ts');
    const { LOCAL_ISSUER, mintToken } = await import('../../server/identity/tokens.ts');
    const { config, store } = tenant;
    const ttlMs = options.for === undefined ? config.serve.token_ttl : durationFlag('--for', options.for);
    const service = serviceNamed(config, options.service);
    if (ttlMs > (service.api ? MAX_SDK_KEY_TTL_MS : MAX_TOKEN_TTL_MS)) {
      const most = service.api ? '90d' : '1h';
      throw refusal(
        'ARGUMENTS_INVALID',
        `a token lasts at most ${most}. Register the agent, so that it can log in itself.`,
      );
    }
    const audience = serviceUrn(service.name);
    const { chain, blocks } = await tenant.authority(grant);
    const nowMs = store.nowMs();
    for (const { detail } of outOfForce(chain.links, blocks, nowMs)) warn(`calls will be refused: ${detail}`);
    const token = await mintToken(tenant.signers.token, {
      issuer: config.serve.url === undefined ? LOCAL_ISSUER : expand(config.serve.url).replace(/\/$/, ''),
      audience,
      tenant: config.tenant,
      clientId: 'procura-cli',
      chain,
      context: options.context === undefined ? undefined : checkedName('--context', options.context),
      authentication: { profiles: [], atMs: nowMs, isSteppedUp: false },
      logins: {},
      nowMs,
      expiresAtMs: nowMs + ttlMs,
    });
    await print(token);
    return undefined;
  });
}
