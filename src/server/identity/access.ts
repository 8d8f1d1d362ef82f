/** What an access token says, and what Procura accepts of any JWT that another party signed. */

import type { Authentication } from '../../core/grants/assurance.ts';

/** None is symmetric, so a public key can never be taken for a secret. */
export const ALGORITHMS = [
  'ES256',
  'ES384',
  'ES512',
  'EdDSA',
  'Ed25519',
  'PS256',
  'PS384',
  'PS512',
  'RS256',
  'RS384',
  'RS512',
];

/** How far another party's clock may be from the store's. */
export const TOLERANCE_SECONDS = 30;

/** The RFC 9396 type that names a grant. */
export const GRANT_DETAIL = 'aadp_authority';

/** What a verified access token says, whoever issued it. */
export interface Access {
  readonly tenant: string;
  /** The services that it is for. A token of Procura's has one. */
  readonly services: readonly string[];
  readonly actor: string;
  /** Undefined for a workload's token, which names only its actor. */
  readonly principal: string | undefined;
  /** Undefined for an outside token that leaves its grant to be found. */
  readonly grant: string | undefined;
  readonly context: string | undefined;
  readonly authentication: Authentication;
  readonly expiresAtMs: number;
  /** The thumbprint of the key that must prove possession of it. */
  readonly boundTo: string | undefined;
  /** The agents whose logins it came from, each with the `loginOf` that it had then. */
  readonly logins: Readonly<Record<string, string>>;
  /** The `revocationId` of each token that was exchanged on the way to it. It ends with any of them. */
  readonly exchangedFrom: readonly string[];
  /** The consent that it came from. It ends with that, and has the claims of that login. */
  readonly consent?: string | undefined;
  readonly claims: Readonly<Record<string, unknown>>;
  /** For an outside token whose issuer may give grants from templates. Without `groups`, it has too many to list. */
  readonly vouched?:
    | {
        readonly issuer: string;
        readonly templates: readonly string[];
        readonly groups: readonly string[] | undefined;
      }
    | undefined;
}

export const serviceUrn = (service: string): string => `urn:procura:service:${service}`;

const RESOURCE = /^(https?:\/\/[^/]+)((?:\/t\/([\w.:-]+))?\/(?:mcp|api)\/([\w.-]+))\/?$/;

/** What `ORIGIN/mcp/NAME` or `ORIGIN/api/NAME` names, with or without `/t/ENTRANCE` before. Without `origin`, at any. */
export function parseResource(url: string, origin?: string) {
  const [, at, path, entrance, service] = RESOURCE.exec(url) ?? [];
  if (!at || !service || (origin ?? at.toLowerCase()) !== at.toLowerCase()) return undefined;
  return { resource: at.toLowerCase() + path, entrance, service };
}

/** The service that an audience names, by its URL or its URN. */
export const serviceOf = (audience: string, origin?: string): string | undefined =>
  /^urn:procura:service:([\w.-]+)\/?$/.exec(audience)?.[1] ?? parseResource(audience, origin)?.service;

/** The grants that `authorization_details` names. */
export const grantsNamed = (details: unknown): unknown[] =>
  Array.isArray(details) ? details.filter((each) => each?.type === GRANT_DETAIL).map((each) => each.identifier) : [];
