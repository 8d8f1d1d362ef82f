/** Takes the redirect that ends a login, on this machine, as RFC 8252 has it for programs that are not web sites. */
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { errorCode, refusal } from '../../../util/errors.ts';

export interface Loopback {
  readonly redirectUri: string;
  /** Gives `finish` the first answer that has this `state`, and tells the browser how that ended. */
  answer<T>(state: string, finish: (answer: URLSearchParams) => Promise<T>): Promise<T>;
  /** Takes the address at which a browser on another machine has ended up. False if it is not this login's. */
  paste(address: string): boolean;
  close(): void;
}

const HEADERS = {
  'content-type': 'text/plain; charset=utf-8',
  'cache-control': 'no-store',
  'referrer-policy': 'no-referrer',
  connection: 'close',
};

/** A URI without a port gets one that is free. */
export async function listen(wanted = 'http://127.0.0.1/callback'): Promise<Loopback> {
  const uri = new URL(wanted);
  let take: ((answer: URLSearchParams, response?: ServerResponse) => boolean) | undefined;
  const onRequest = ({ method, url = '' }: IncomingMessage, response: ServerResponse) => {
    const asked = method === 'GET' ? URL.parse(url, uri.href) : null;
    if (asked?.pathname !== uri.pathname || !take?.(asked.searchParams, response))
      response.writeHead(400, HEADERS).end('This is not the login that Procura waits for.');
  };
  const server = createServer(onRequest).listen(Number(uri.port), uri.hostname === '[::1]' ? '::1' : '127.0.0.1');
  await once(server, 'listening').catch((error: unknown) => {
    throw refusal('LOGIN_FAILED', `Procura cannot listen for the login at ${uri.origin} (${errorCode(error)})`);
  });
  const hadPort = uri.port !== '';
  uri.port = String((server.address() as AddressInfo).port);
  return {
    redirectUri: hadPort ? wanted : uri.href,
    answer: (state, finish) =>
      new Promise((resolve) => {
        take = (answer, response) => {
          if (answer.get('state') !== state) return false;
          take = undefined;
          const finishing = finish(answer);
          const tell = (status: number, text: string) => () => response?.writeHead(status, HEADERS).end(text);
          void finishing
            .then(
              tell(200, 'The account is connected to Procura. You can close this page.'),
              tell(400, 'The account was not connected. Your terminal says why.'),
            )
            .then(() => resolve(finishing));
          return true;
        };
      }),
    paste: (address) => take?.(URL.parse(address.trim())?.searchParams ?? new URLSearchParams()) ?? false,
    close() {
      server.close();
      // A browser may have opened a connection that it never uses.
      setTimeout(() => server.closeAllConnections(), 250).unref();
    },
  };
}
