const QUALIFIED = /^(\w[\w.-]{0,63})\/(.+)$/s;

/** Two tenants may have agents with one id, so outside the configuration's own tenant a client is `TENANT/ID`. */
export const clientIdOf = (tenant: string, id: string, ownTenant: string): string =>
  tenant === ownTenant && !QUALIFIED.test(id) ? id : `${tenant}/${id}`;

export function splitClientId(clientId: string, ownTenant: string): [tenant: string, id: string] {
  const [, tenant = ownTenant, id = clientId] = QUALIFIED.exec(clientId) ?? [];
  return [tenant, id];
}
