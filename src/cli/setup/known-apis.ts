/** What is known of some payment APIs and is not in their descriptions. */
import { type JsonObject, listOr, objectOr, valueAt } from '../../util/json.ts';

interface KnownApi {
  readonly domains: readonly string[];
  /** Where its minor units depart from ISO 4217. */
  readonly exponents: Readonly<Record<string, number>>;
  /** Those that pick the account, on any operation. */
  readonly headers?: readonly string[];
}

/** Each gives an amount that is a whole number in minor units. */
const KNOWN: readonly KnownApi[] = [
  // https://docs.adyen.com/development-resources/currency-codes
  { domains: ['adyen.com', 'adyenpayments.com'], exponents: { CLP: 2, CVE: 0, IDR: 0, ISK: 2 } },
  // https://docs.stripe.com/currencies, whose special cases outrank its list of currencies without decimals
  { domains: ['stripe.com'], exponents: { ISK: 2, MGA: 0, UGX: 2 }, headers: ['Stripe-Account', 'Stripe-Context'] },
];

/** By its servers' hosts, or else by its maker's, since a description may have been pointed at a proxy. */
export function knownApi(root: JsonObject): KnownApi | undefined {
  const servers = listOr(root.servers).map((server) => objectOr(server).url);
  const maker = [['termsOfService'], ['contact', 'url']].map((path) => valueAt(root.info, path));
  for (const url of [...servers, ...maker]) {
    const address = String(url).replace(/\{\w+\}/g, 'x');
    const host = URL.canParse(address) ? `.${new URL(address).hostname}` : '';
    const known = KNOWN.find(({ domains }) => domains.some((domain) => host.endsWith(`.${domain}`)));
    if (known) return known;
  }
  return undefined;
}
