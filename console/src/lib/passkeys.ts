import { browserSupportsWebAuthn, startAuthentication, startRegistration } from '@simplewebauthn/browser';
import type { AssertionOptions, Enrolment } from '../../../src/server/console/passkeys.ts';
import { post } from './api.ts';

/** The browser's own messages cite the standard, and do not say what to do. */
async function ceremony<Result>(start: () => Promise<Result>): Promise<Result> {
  if (!browserSupportsWebAuthn()) throw new Error('Passkeys need a recent browser, and HTTPS or localhost.');
  try {
    return await start();
  } catch (error) {
    const { name } = error as Error;
    if (name === 'NotAllowedError') throw new Error('The passkey was not confirmed, so nothing has changed.');
    if (name === 'InvalidStateError') throw new Error('This device has one of your passkeys already.');
    if (name === 'SecurityError')
      throw new Error('Passkeys need a host name: open the console at localhost, or over HTTPS.');
    throw error;
  }
}

const sign = (optionsJSON: AssertionOptions) => ceremony(() => startAuthentication({ optionsJSON }));

/** Has the person sign the challenge that `path` gives for `body`. */
export const assertion = async (path: string, body?: object) => sign(await post(path, body));

export async function enrol(name: string): Promise<void> {
  const { create, confirm } = await post<Enrolment>('/console/api/passkeys/challenge');
  const confirmation = confirm && (await sign(confirm));
  const credential = await ceremony(() => startRegistration({ optionsJSON: create }));
  await post('/console/api/passkeys', { name, credential, confirmation });
}
