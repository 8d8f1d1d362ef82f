/** Connecting and disconnecting an account, at a terminal or in the console. */
import type { Author } from '../../../core/records/record.ts';
import type { Service } from '../../../deployment/config/config.ts';
import type { Tenant } from '../../../deployment/tenant.ts';
import { eraseLogin, Vault } from '../../../engine/accounts/vault.ts';
import { ProcuraError } from '../../../util/errors.ts';
import type { Tokens } from './flow.ts';
import { type Target, targetOf } from './target.ts';

export const vaultOf = (tenant: Tenant, { service, url }: Target, principal: string) =>
  new Vault<Tokens>(tenant, principal, service.name, url);

export const connectAccount = (vault: Vault<Tokens>, tokens: Tokens, author: Author): Promise<void> =>
  vault.connect(tokens, new URL(tokens.registration.issuer).origin, author);

/**
 * Erases a principal's tokens, even for a service that is no longer `declared`, and then asks their issuer to end them.
 * Undefined if there were none.
 */
export async function disconnectAccount(
  tenant: Tenant,
  service: string,
  declared: Service | undefined,
  principal: string,
  author: Author,
): Promise<{ isRevoked: boolean } | undefined> {
  const row = await eraseLogin(tenant, principal, service, author);
  if (!row || !declared) return row && { isRevoked: false };
  try {
    const target = targetOf(declared, tenant.config);
    const kept = vaultOf(tenant, target, principal).open(row);
    return { isRevoked: kept !== undefined && (await (await import('./flow.ts')).revoke(target, kept)) };
  } catch (error) {
    if (error instanceof ProcuraError) return { isRevoked: false };
    throw error;
  }
}
