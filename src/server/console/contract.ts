/**
 * What the console's page and its server agree on about logins and passkeys. Errors are RFC 9457 problems.
 *
 * The shell, which is public
 *   GET  /console/PAGE                         index.html, for any PAGE outside api/, assets/, oidc/ and oauth/
 *   GET  /console/assets/FILE                  the only other files that are served
 *
 * Logging in. Both ways end on a page whose fragment is `#login=SECRET`, or `#error=LoginError`.
 *   GET  /console/oidc/start?next=/console/…   a navigation, which ends at `next`. `at` is an entrance; `again` asks afresh.
 *   POST /console/api/login                    { secret } → Login, or 401
 *   GET  /console/api/session                  → Session | Anonymous, or 403 for a tenant that is not the person's
 *   POST /console/api/logout                   → {}
 *
 * The page keeps `Login.token` in localStorage, and sends it as SESSION_HEADER to /console/api and /v1. It switches
 * tenant by sending TENANT_HEADER, so that a switch in one tab cannot change what another acts on.
 *
 * Passkeys. Options go to `startRegistration` or `startAuthentication`, and what those return comes back as it is.
 *   POST /console/api/passkeys/challenge       → Enrolment
 *   POST /console/api/passkeys                 { name, credential, confirmation? } → Passkey
 *   POST /console/api/passkeys/ID/challenge    → AssertionOptions
 *   POST /console/api/passkeys/ID/remove       { confirmation } → {}
 *   POST /console/api/approvals/ID/challenge   { digest, standing? } → AssertionOptions, or 409 without a passkey
 *   POST /v1/approvals/ID/approve              { digest, standing?, note?, passkey? }, with the same `standing`
 *
 * Connecting an account. The service's issuer sends the browser to the callback, which ends on `#answer=QUERY`.
 *   GET  /console/api/connections              → Connection[]
 *   POST /console/api/connections/NAME/begin   → { url }
 *   GET  /console/oauth/callback               a navigation, which ends at /console/connections/NAME
 *   POST /console/api/connections/NAME/finish  { answer } → {}, only in the session that began it
 *   POST /console/api/connections/NAME/disconnect  → { isRevoked }
 *
 * Downloading. A navigation cannot send the session's header, so a ticket stands for it: once, and for a minute.
 *   GET  /console/api/downloads?FILTER         → Downloads
 *   POST /console/api/downloads                → { ticket }
 *   GET  /console/api/downloads/FILE?FILTER&asOf=…&ticket=…   a navigation, for evidence, statement or key
 *
 * Consenting. /oauth/authorize ends on /console/consent?QUERY.
 *   GET  /console/api/consent?QUERY            → Question
 *   POST /console/api/consent?QUERY            Answer → { url }
 *
 * A person without the approver's role can show, answer and revoke only the approvals that name them.
 */

export const SESSION_HEADER = 'procura-session';
export const TENANT_HEADER = 'procura-tenant';

/** The address of a page waits in a cookie while its person logs in. */
export const MAX_PAGE_LENGTH = 2400;

/** Ends the address of a consent page whose person has been sent for a stronger login. */
export const AGAIN = '&again';

/** The provider could not be reached; it or its answer was refused; the attempt is too old; no tenant admits the person. */
export type LoginError = 'unavailable' | 'refused' | 'expired' | 'no_access';
