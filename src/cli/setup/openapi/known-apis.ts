/** What is known of some payment APIs and is not in their descriptions. */
import { type JsonObject, listOr, objectOr, stringOf, valueAt } from '../../../util/json.ts';

export interface KnownApi {
  readonly domains: readonly string[];
  /** The shipped one, with its money operations and its minor units. */
  readonly profile: string;
  /** Those that pick the account, on any operation. */
  readonly headers?: readonly string[];
  /** Its SDKs write each list in brackets, whatever its description says. */
  readonly hasBrackets?: true;
}

/** Each gives an amount that is a whole number in minor units. */
const KNOWN: readonly KnownApi[] = [
  { domains: ['adyen.com', 'adyenpayments.com'], profile: 'adyen' },
  { domains: ['stripe.com'], profile: 'stripe', headers: ['Stripe-Account', 'Stripe-Context'], hasBrackets: true },
];

/** By its servers' hosts, or else by its maker's, since a description may have been pointed at a proxy. */
export function knownApi(root: JsonObject): KnownApi | undefined {
  const servers = listOr(root.servers).map((server) => objectOr(server).url);
  const maker = [['termsOfService'], ['contact', 'url']].map((path) => valueAt(root.info, path));
  for (const url of [...servers, ...maker]) {
    const address = stringOf(url).replace(/\{\w+\}/g, 'x');
    const host = URL.canParse(address) ? `.${new URL(address).hostname}` : '';
    const known = KNOWN.find(({ domains }) => domains.some((domain) => host.endsWith(`.${domain}`)));
    if (known) return known;
  }
  return undefined;
}
