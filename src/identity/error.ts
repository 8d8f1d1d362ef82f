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

export const invalidToken = (why: string) => new OAuthError('invalid_token', why, 401);

/** Signatures by anyone but Procura. None is symmetric, so a public key can never be taken for a secret. */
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
