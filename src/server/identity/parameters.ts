import { OAuthError } from './error.ts';

/** A query or a form, by RFC 6749: no parameter may be repeated, and an empty one is one that was left out. */
export function parametersIn(text: string | URLSearchParams): Map<string, string> {
  const parameters = new Map<string, string>();
  for (const [name, value] of new URLSearchParams(text)) {
    if (parameters.has(name)) {
      throw new OAuthError(
        name === 'resource' || name === 'audience' ? 'invalid_target' : 'invalid_request',
        'a parameter is repeated',
      );
    }
    if (value !== '') parameters.set(name, value);
  }
  return parameters;
}
