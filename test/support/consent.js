/** A person connects an MCP client: the SDK's side of the login, and their own side of it in a real browser. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from '@modelcontextprotocol/client';

/** Opens an authorization URL in a Playwright page, and logs in at the provider of `test/console/oidc.js`. */
export async function openConsent(page, url, account) {
  await page.goto(String(url));
  await page.getByLabel('Account', { exact: true }).fill(account);
  await page.getByRole('button', { name: 'Log in', exact: true }).click();
  await page.getByRole('button', { name: 'Allow', exact: true }).waitFor();
}

/** The person logs in, lets `narrow(page)` change the terms, and allows. It resolves once the browser has left for the client. */
export async function consentInBrowser(page, url, account, narrow = () => {}) {
  await openConsent(page, url, account);
  await narrow(page);
  const back = page.waitForRequest((request) =>
    request.url().startsWith(new URL(url).searchParams.get('redirect_uri')),
  );
  await page.getByRole('button', { name: 'Allow', exact: true }).click();
  return (await back).url();
}

/** What an installed app keeps for the SDK, in memory. `saved` has it all. */
export function appProvider(redirectUrl, more = {}) {
  const saved = {};
  const keeps = (name) => (value) => {
    saved[name] = value;
  };
  return {
    saved,
    redirectUrl,
    clientMetadata: {
      client_name: 'Desk',
      redirect_uris: [redirectUrl],
      grant_types: ['authorization_code', 'refresh_token'],
    },
    state: randomUUID,
    clientInformation: () => saved.client,
    saveClientInformation: keeps('client'),
    tokens: () => saved.tokens,
    saveTokens: keeps('tokens'),
    codeVerifier: () => saved.verifier,
    saveCodeVerifier: keeps('verifier'),
    discoveryState: () => saved.discovery,
    saveDiscoveryState: keeps('discovery'),
    redirectToAuthorization: keeps('url'),
    invalidateCredentials: () => keeps('tokens')(undefined),
    ...more,
  };
}

export async function connect(url, authProvider) {
  const client = new Client({ name: 'desk', version: '1.0.0' });
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { authProvider }));
  return client;
}

/**
 * Adds `url` to the official SDK's client. `consent` is given the authorization URL, and resolves to where the browser
 * ended, as `consentInBrowser` does. The caller closes the client.
 */
export async function connectAsPerson(url, consent, more) {
  const listener = createServer((_, response) => response.end('Connected.')).listen(0, '127.0.0.1');
  await once(listener, 'listening');
  try {
    const provider = appProvider(`http://127.0.0.1:${listener.address().port}/callback`, more);
    const transport = new StreamableHTTPClientTransport(new URL(url), { authProvider: provider });
    await new Client({ name: 'desk', version: '1.0.0' }).connect(transport).catch((error) => {
      if (!(error instanceof UnauthorizedError)) throw error;
    });
    await transport.finishAuth(new URL(await consent(provider.saved.url)).searchParams);
    return { client: await connect(url, provider), provider };
  } finally {
    listener.close().closeAllConnections();
  }
}
