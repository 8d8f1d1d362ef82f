import type { FastifyRequest } from 'fastify';
import type { Serve } from '../deployment/config/serve.ts';
import { expand } from '../util/env.ts';
import { refusal } from '../util/errors.ts';
import { isLoopback } from '../util/network.ts';
import { HttpError } from './problem.ts';

/** The names under which this server answers. A page that has pointed its own name at us gets nothing. */
export class Address {
  readonly #configured: URL | undefined;
  readonly #hosts: readonly string[];
  readonly #origins: readonly string[];

  constructor({ url, hosts, origins }: Serve) {
    const text = url && expand(url);
    this.#configured = text && URL.canParse(text) ? new URL(text) : undefined;
    if (text && this.#configured?.href !== `${this.#configured?.origin}/`) {
      throw refusal(
        'CONFIGURATION_INVALID',
        'serve.url must be an origin with no path, such as https://procura.example',
      );
    }
    this.#hosts = [
      ...hosts.map((host) => expand(host).toLowerCase()),
      ...(this.#configured ? [this.#configured.hostname] : []),
    ];
    this.#origins = origins;
  }

  /** Checks Host and Origin, and returns the origin that tokens and metadata name. */
  originOf({ headers, socket, protocol }: FastifyRequest): string {
    const hostname = /^([\w.-]+|\[[\da-f:.]+\])(:\d+)?$/.exec(headers.host?.toLowerCase() ?? '')?.[1] ?? '';
    const local = socket.localAddress?.replace(/^::ffff:/, '');
    if (!(isLoopback(hostname) || this.#hosts.includes(hostname) || hostname.replace(/[[\]]/g, '') === local)) {
      throw new HttpError(
        403,
        'This server does not answer under that Host. Its operator can set serve.url or serve.hosts.',
      );
    }
    // The port is the one that we listen on: a caller must not be able to make us stand in for a neighbour.
    const origin = (this.#configured ?? new URL(`${protocol}://${hostname}:${socket.localPort}`)).origin;
    const from = headers.origin;
    if (
      from !== undefined &&
      from !== origin &&
      from !== `${protocol}://${headers.host}` &&
      !this.#origins.includes(from)
    ) {
      throw new HttpError(403, 'Requests from that Origin are not accepted. The operator can set serve.origins.');
    }
    return origin;
  }

  /** Whether pages of this other origin may read our answers. */
  shares(origin: string | undefined): origin is string {
    return origin !== undefined && this.#origins.includes(origin);
  }
}
