/** What a platform leaves to the tenants that live in its store, and how tenants are told apart there. */
import * as z from 'zod';
import { listOf, oneOf, strict } from '../../util/fields.ts';

/** Holds the register of tenants, the blocks on all of them, and the platform's operators. No tenant can have this name. */
export const PLATFORM = '.platform';

/**
 * A name that is added again is another tenant, with rows, evidence and credentials of its own. So the second `acme`
 * has the id `acme~2`, which is what `Config.tenant`, tokens and records hold. The first has its name for an id.
 */
export const tenantId = (name: string, generation = 1): string => (generation > 1 ? `${name}~${generation}` : name);

export const nameOf = (id: string): string => id.replace(/~[1-9]\d{0,8}$/, '');

export const generationOf = (id: string): number => Number(id.slice(nameOf(id).length + 1) || 1);

/** Any other key is refused, at each level that this lists. `*` is any name, and `true` is anything at all. */
export type Shape = true | { readonly [key: string]: Shape };

const keys = (names: string): Record<string, Shape> => Object.fromEntries(names.split(' ').map((key) => [key, true]));

const ENDPOINT = keys('url secret headers timeout secret_args');

const TOOL: Shape = {
  ...keys('verbs route http only_reads labels each money once secret errors outcome uses timeout schema pin'),
  resources: keys('uri of otherwise url remote_path under shared sql dialect search_path optional verbs'),
  facts: { '*': keys('url as otherwise headers fields max_age timeout') },
};

/**
 * What a stored tenant can bring. A key belongs here only if it names no file, command or function of the platform's,
 * loosens nothing that the platform set, and has each of its addresses reached within the fence.
 */
export const BRINGABLE = {
  issuers: keys('url jwks audience tenant principal actor context profile step_up_acr groups scopes templates'),
  services: {
    '*': {
      ...keys('url api headers transport oauth assertion webhook timeout labels inspection exponents'),
      ...keys('profile pin pins changes descriptions'),
      tools: { '*': TOOL },
      overrides: { '*': TOOL },
    },
  },
  policy: true,
  templates: true,
  login: keys('issuer client_id client_secret scopes person groups code'),
  clients: { '*': keys('name redirect_uris secret') },
  obligations: { '*': ENDPOINT },
  hints: { '*': { ...ENDPOINT, hosts: true } },
  state_providers: { '*': ENDPOINT },
  people: true,
  webhook: keys('url secret'),
  slack: keys('token signing_secret team url remind'),
  mail: keys('url from user password tls remind'),
} satisfies Record<string, Shape>;

const PARTS = ['secrets' as string, ...Object.keys(BRINGABLE)] as const;

export const platform = strict({
  tenants_bring: listOf(oneOf(PARTS)).optional(),
  tenants_reach: listOf(
    z
      .string()
      .refine(
        (text) => z.cidrv4().safeParse(text).success || z.cidrv6().safeParse(text).success,
        'must be a range of addresses, such as 10.8.0.0/16',
      ),
  ).default([]),
}).prefault({});

export type Platform = z.output<typeof platform>;
