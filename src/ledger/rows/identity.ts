/** Agents, operators and people, and what each logs in with. */
import type { Authentication } from '../../core/grants/assurance.ts';
import type { JsonObject } from '../../util/json.ts';
import type { Aliased } from './approvals.ts';

/** An agent that can log in. */
export interface Agent {
  readonly id: string;
  readonly version: string;
  /** Its public key, and that key's RFC 7638 thumbprint. */
  readonly jwk: JsonObject;
  readonly keyId: string;
  /** It is a host that keeps its runs' memories apart, so it may name a context when it logs in. */
  readonly namesContexts?: true | undefined;
}

export const ROLES = ['operator', 'approver', 'auditor', 'enforcer', 'verifier'] as const;

export type Role = (typeof ROLES)[number];

/** A person or a system that holds a credential for the operators' routes. */
export interface Operator {
  readonly id: string;
  readonly roles: readonly Role[];
  /** The service that a verifier speaks for. */
  readonly service?: string | undefined;
  readonly secretDigest: string;
  readonly expiresAtMs: number;
}

/** Someone who logs in to the console: as a provider described them, or as whoever made their link did. */
export type Person = Aliased & { readonly id: string } & (
    | {
        readonly issuer: string;
        readonly groups: readonly string[];
        readonly claims?: JsonObject | undefined;
        /** The id of the tenant whose own provider that is. Such a login counts nowhere else. */
        readonly home?: string | undefined;
      }
    | { readonly tenant: string; readonly roles: readonly Role[] }
  );

/** A login to the console, or the one-time link that leads to one. Its id is the digest of its secrets. */
export interface Session {
  readonly id: string;
  readonly person: Person;
  readonly isLink?: true;
  readonly startedAtMs?: number;
  /** The digest of the cookie that a link's user must have. */
  readonly browser?: string | undefined;
  readonly dueAtMs: number;
}

/** A person's yes to one client's request. It lasts as long as its code, and once that is used as long as its grant. */
export interface Consent {
  readonly id: string;
  readonly person: Person;
  readonly authentication: Authentication;
  readonly template: string;
  /** The digest of what they chose. */
  readonly answer: string;
  readonly grant: string;
  readonly client: string;
  readonly redirectUri: string;
  readonly resource: string;
  readonly scope: string | undefined;
  /** PKCE's, and the thumbprint of the key that the client must prove. */
  readonly challenge: string;
  readonly boundTo: string | undefined;
  /** How many of its code and refresh tokens have been used, and when the last was. */
  readonly step: number;
  readonly steppedAtMs: number;
  readonly dueAtMs: number;
}

/** A WebAuthn credential record. */
export interface Passkey {
  /** The digest of `credentialId`, which can be too long for a key. */
  readonly id: string;
  readonly person: string;
  readonly name: string;
  /** In base64url, as is the key, which is in COSE form. */
  readonly credentialId: string;
  readonly publicKey: string;
  readonly rpId: string;
  readonly transports: readonly string[];
  readonly counter: number;
  readonly isBackupEligible: boolean;
  /** The `seq` of its `passkey.added` record. */
  readonly addedAtSeq: number;
  readonly createdAtMs: number;
  readonly lastUsedAtMs?: number;
}

/** A principal's account at a service that needs OAuth. */
export interface Login {
  readonly id: string;
  readonly principal: string;
  readonly service: string;
  readonly connectedAtMs: number;
  /** Changes with the tokens. */
  readonly revision: string;
  /** The tokens and the client that they were given to, encrypted. It is erased when they lapse. */
  readonly sealed?: string | undefined;
  /** Set while a process refreshes them. */
  readonly lease?: string | undefined;
}

/** A person has left the console to connect an account, and has yet to come back. */
export interface LoginAttempt {
  readonly id: string;
  readonly tenant: string;
  readonly service: string;
  /** Its PKCE verifier and its client, encrypted. */
  readonly sealed: string;
  readonly dueAtMs: number;
}

/** Finds a grant from its holder. */
export interface HolderEntry {
  readonly id: string;
  readonly holder?: string | undefined;
  readonly path: readonly string[];
}

/** A grant's place among its parent's children, oldest first, and the words by which a person finds it. */
export interface TreeEntry extends HolderEntry {
  readonly principal: string;
  readonly words: string;
}

/** The last grant that a template made for an actor and a person, with the digest that the template had then. */
export interface Vouched {
  readonly id: string;
  readonly grant: string;
  readonly terms: string;
}
