/** What the scopes of an outside token mean. Providers name them freely, so an issuer's `scopes` can say. */
import type { Allowance } from '../../core/grants/scope.ts';
import { VERBS, type Verb } from '../../core/grants/verbs.ts';
import type { Config } from '../../deployment/config/config.ts';
import type { Issuer } from '../../deployment/config/serve.ts';

const READING: readonly Verb[] = ['discover', 'read', 'query'];

const WORDS = new Map<string, readonly Verb[] | undefined>([
  ...VERBS.map((verb) => [verb, [verb]] as const),
  ...['read', 'readonly', 'read_only', 'read-only', 'view', 'list'].map((word) => [word, READING] as const),
  ...['write', 'readwrite', 'read_write', 'read-write', 'manage', 'admin', '*'].map(
    (word) => [word, undefined] as const,
  ),
]);

/** Beside a service's name, these mean all of it. Alone they say nothing. */
const WHOLE = ['all', 'full', 'access', 'use', 'default'];

/** An application's own token from Entra has roles in their place. */
export function scopesIn({ scope, scp, roles, idtyp, appidacr, azpacr }: Readonly<Record<string, unknown>>): string[] {
  const stated = scope ?? scp ?? ((idtyp ?? appidacr ?? azpacr) === undefined ? undefined : roles);
  return [stated].flat().flatMap((each) => (typeof each === 'string' ? each.split(' ').filter(Boolean) : []));
}

/** Undefined if none of them says what the token may do, as `openid profile` does not. */
export function allowancesOf(scopes: readonly string[], { scopes: meanings }: Pick<Issuer, 'scopes'>, config: Config) {
  if (meanings)
    return scopes.flatMap((scope): Allowance[] => {
      const verbs = Object.hasOwn(meanings, scope) ? meanings[scope] : undefined;
      return verbs ? [verbs === 'all' ? {} : { verbs }] : [];
    });
  const read = scopes.map((scope) => readScope(scope, config)).filter((each) => each !== undefined);
  // Beside `bank.read`, a `crm.write` is about something else. By itself, `payments.read` can only be about us.
  const namesOurs = read.some(({ allowance }) => allowance.service !== undefined);
  const counted = read.filter(({ isForeign }) => !(namesOurs && isForeign));
  return counted.length > 0 ? counted.map(({ allowance }) => allowance) : undefined;
}

/** Such as `read`, `bank.read`, `read:bank`, `bank/pay` or `api://bank/Payments.Read.All`. */
function readScope(scope: string, { services }: Config): { allowance: Allowance; isForeign?: boolean } | undefined {
  const words = scope.toLowerCase().split(/[.:/]+/);
  const own = [...services.values()].find(({ name }) => `.${words.join('.')}.`.includes(`.${name.toLowerCase()}.`));
  const rest = words.filter((word) => !own?.name.toLowerCase().split('.').includes(word));
  const tool = [...(own?.tools.values() ?? [])].find(({ name }) => name.toLowerCase() === rest.at(-1));
  const word = rest.findLast((each) => WORDS.has(each));
  if (word !== undefined)
    return { allowance: { service: own?.name, verbs: WORDS.get(word) }, isForeign: !own && words.length > 1 };
  if (!own) return undefined;
  if (tool) return { allowance: { service: own.name, tool: tool.action } };
  // A word that is not known here allows nothing, since it may well be a narrow one.
  return {
    allowance: {
      service: own.name,
      verbs: rest.length === 0 || WHOLE.includes(rest.at(-1) as string) ? undefined : [],
    },
  };
}
