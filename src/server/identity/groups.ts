/** A person's groups. Past 200, Entra leaves them out of a token, and says so. */

import { isProtected } from '../../deployment/config/serve.ts';
import type { Fence } from '../../util/fence.ts';
import { isList, type JsonObject, valueAt } from '../../util/json.ts';
import { webFetch } from '../../util/network.ts';
import { jsonOf, whyNoAnswer } from '../../util/response.ts';
import { isName } from '../../util/text.ts';

const TIMEOUT_MS = 10_000;
const MAX_KIBIBYTES = 1024;

/** The token points to Azure AD Graph, which is retired. These are its successors, for each of Microsoft's clouds. */
const GRAPHS = new Map([
  ['login.microsoftonline.com', 'https://graph.microsoft.com'],
  ['sts.windows.net', 'https://graph.microsoft.com'],
  ['login.microsoftonline.us', 'https://graph.microsoft.us'],
  ['login.partner.microsoftonline.cn', 'https://microsoftgraph.chinacloudapi.cn'],
]);

export const omitsGroups = (claims: JsonObject, name: string): boolean =>
  valueAt(claims, ['_claim_names', name]) !== undefined || (name === 'groups' && claims.hasgroups === true);

/** Undefined if the token omits them. */
export const groupsIn = (claims: JsonObject, name: string): string[] | undefined =>
  omitsGroups(claims, name)
    ? undefined
    : [valueAt(claims, [name]) ?? valueAt(claims, name.split('.'))].flat().filter(isName);

/** Asks for the groups that an ID token omits, with the access token of the same login. It throws if they cannot be had. */
export async function omittedGroups(
  claims: JsonObject,
  name: string,
  accessToken: string,
  fence?: Fence,
): Promise<string[]> {
  const issuer = new URL(String(claims.iss));
  const source = String(valueAt(claims, ['_claim_names', name]));
  const named = URL.parse(String(valueAt(claims, ['_claim_sources', source, 'endpoint'])));
  const graph = GRAPHS.get(issuer.host);
  const url = graph ? `${graph}/v1.0/me/getMemberObjects` : named?.origin === issuer.origin ? named.href : undefined;
  try {
    if (!url || !isProtected(url)) throw new Error();
    const response = await webFetch(
      url,
      {
        method: 'POST',
        headers: { authorization: `Bearer ${accessToken}`, 'content-type': 'application/json' },
        body: JSON.stringify({ securityEnabledOnly: false }),
        redirect: 'manual',
        signal: AbortSignal.timeout(TIMEOUT_MS),
      },
      fence,
    );
    const groups = valueAt(await jsonOf(response, MAX_KIBIBYTES), ['value']);
    if (!isList(groups)) throw new Error();
    return groups.filter(isName);
  } catch (error) {
    throw new Error(
      `the provider left out the person's groups, and asking for them did not work: ${whyNoAnswer(error)}. Add the scope User.Read, or have it send only the groups that are assigned to the application.`,
    );
  }
}
