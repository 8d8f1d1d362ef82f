/** A credential or a token request that is refused, in OAuth's own terms. The description is safe for whoever sent it. */
export class OAuthError extends Error {
  readonly error: string;
  readonly status: number;
  /** More parameters for the challenge. */
  readonly parameters: Readonly<Record<string, string | undefined>>;

  constructor(error: string, description: string, status = 400, parameters: OAuthError['parameters'] = {}) {
    super(description);
    this.error = error;
    this.status = status;
    this.parameters = parameters;
  }
}

export const invalidRequest = (why: string) => new OAuthError('invalid_request', why);

export const invalidGrant = (why: string) => new OAuthError('invalid_grant', why);

export const invalidToken = (why: string) => new OAuthError('invalid_token', why, 401);

/** One answer for both, or a stranger could learn which issuers are trusted by trying their names. */
export const unverified = () => invalidToken('the token does not verify, or its issuer is not trusted');

/** A person's provider could not be asked, which is not the same as its saying no. */
export class ProviderOutage extends Error {}
