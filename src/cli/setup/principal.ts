import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Config } from '../../deployment/config/config.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { codingGrant } from '../../engine/admin/coding-grants.ts';
import { grantSource } from '../../engine/admin/draft.ts';
import { accountName } from '../../engine/admin/operator.ts';
import { gatewayOf } from './wrap/client-file.ts';
import { wrappedEntries } from './wrap/originals.ts';

/** The grants that clients' entries name for a service. */
export const wrappedGrants = (config: Config, service: string): string[] =>
  wrappedEntries(config, service).flatMap(({ entry }) => gatewayOf(entry)?.grant ?? []);

/** Whose account a command at this terminal uses for a service: that of the principal of the grant that its gateway has. */
export async function principalFor(tenant: Tenant, service: string): Promise<string> {
  const { config } = tenant;
  const file = join(config.folder, 'grants', `${service}.yaml`);
  const draft = Object(existsSync(file) ? grantSource(file).value : undefined);
  const ids = [
    ...wrappedGrants(config, service),
    config.hasCodingAgent ? await codingGrant(tenant).catch(() => undefined) : undefined,
    draft.authority_id,
    service,
  ];
  for (const id of ids) {
    const grant = await tenant.row('grants', id);
    if (grant) return grant.statement.principal.id;
  }
  const drafted = draft.principal?.id ?? draft.principal;
  if (typeof drafted === 'string') return drafted;
  const covering = (await tenant.rows({ table: 'grants', by: 'all' })).filter(({ statement }) =>
    statement.resources.some((each) => each === '**' || each.startsWith(`mcp://${service}/`)),
  );
  const [only, other] = new Set(covering.map(({ statement }) => statement.principal.id));
  return only !== undefined && other === undefined ? only : `human:${accountName()}`;
}
