import type { IncomingMessage } from 'node:http';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Config } from '../deployment/config/config.ts';
import { BoundedBuffer, type Excerpt, MemoryLimit, type Share, SMALL_BYTES, weightOf } from '../gateways/message.ts';
import { getOrInsert } from '../util/cache.ts';
import type { ProcuraError } from '../util/errors.ts';
import { whenOver } from './connection.ts';
import type { Intake } from './intake.ts';
import { HttpError, overloaded } from './problem.ts';

/** The body of a call that would be refused whatever it held. It was not kept. */
interface UnreadBody {
  readonly excerpt: Excerpt;
  readonly fault: ProcuraError;
}

interface Load {
  readonly tenant: string | undefined;
  readonly share: Share;
  readonly fault: ProcuraError | undefined;
  weight: number;
  /** Its response, and any work that goes on after that has closed. */
  users: number;
}

/** A body of this size costs little, and gives the record of its refusal the arguments. */
const ALWAYS_READ_BYTES = 16 * 1024;

/** A chunk costs as much as a few hundred bytes do. */
const FREE_CHUNKS = 16_384;
const LEAST_CHUNK_BYTES = 64;

const noRoom = () => overloaded('Too many large requests are under way. Nothing ran.');

const declaredBytes = ({ headers }: FastifyRequest): number => Number(headers['content-length'] ?? 0);

export const mayBeLarge = (request: FastifyRequest): boolean =>
  declaredBytes(request) > ALWAYS_READ_BYTES || request.headers['transfer-encoding'] !== undefined;

/** Reads bodies, within each tenant's `limits.bytes_in_flight`. Callers who have not authenticated share one such limit. */
export class Bodies {
  readonly #limits: Config['limits'];
  readonly #intake: Intake;
  readonly #memory = new Map<string, MemoryLimit>();
  readonly #senders = new WeakMap<FastifyRequest, Pick<Load, 'tenant' | 'fault'>>();
  readonly #loads = new WeakMap<FastifyRequest, Load>();

  constructor(limits: Config['limits'], intake: Intake) {
    this.#limits = limits;
    this.#intake = intake;
  }

  /** A tenant's replies are counted apart, so that a caller who reads none does not stop requests. */
  memoryOf(tenant: string | undefined, kind: 'requests' | 'replies'): MemoryLimit {
    return getOrInsert(this.#memory, `${tenant ?? ''} ${kind}`, () => new MemoryLimit(this.#limits.bytesInFlight));
  }

  /** Says whose a body is. With a `fault` it will not be kept, and takes no room. */
  sentBy(request: FastifyRequest, tenant: string, fault?: ProcuraError): void {
    this.#senders.set(request, { tenant, fault });
  }

  /** Counts a body before it is read. */
  expect(request: FastifyRequest, reply: FastifyReply): void {
    if (this.#loads.has(request)) return;
    const { tenant, fault } = this.#senders.get(request) ?? {};
    if (declaredBytes(request) > request.routeOptions.bodyLimit) throw new HttpError(413, 'The request is too large.');
    const share = this.memoryOf(tenant, 'requests').share();
    if (!fault && !share.grow(declaredBytes(request))) throw noRoom();
    this.#loads.set(request, { tenant, share, fault, weight: 0, users: 0 });
    whenOver(reply, this.retain(request));
  }

  /** Keeps a body counted until the function that this returns is called. */
  retain(request: FastifyRequest): () => void {
    const load = this.#loads.get(request);
    if (load) load.users++;
    return () => {
      if (load && --load.users === 0) load.share.set(0);
    };
  }

  /** The same, for as long as some work takes. */
  during<T>(request: FastifyRequest, work: Promise<T>): Promise<T> {
    return work.finally(this.retain(request));
  }

  weightOf(request: FastifyRequest): number {
    return this.#loads.get(request)?.weight ?? 0;
  }

  /** A body stays bytes until a route reads it without loss. Nothing is ever decompressed. */
  async read(request: FastifyRequest, stream: IncomingMessage): Promise<Buffer | UnreadBody> {
    const load = this.#loads.get(request) as Load;
    const { tenant, share, fault } = load;
    const maxBytes = request.routeOptions.bodyLimit;
    const buffer = new BoundedBuffer(fault ? ALWAYS_READ_BYTES : maxBytes);
    let chunks = 0;
    await forEachChunk(stream, (chunk) => {
      buffer.add(chunk);
      if (++chunks > FREE_CHUNKS + buffer.bytes / LEAST_CHUNK_BYTES)
        return new HttpError(413, 'The body comes in too many small chunks.');
      if (buffer.bytes > maxBytes) return new HttpError(413, 'The request is too large.');
      // A body in chunks declares no length, so it is counted as it comes.
      const isBeyondDeclared = !fault && buffer.bytes > declaredBytes(request);
      return isBeyondDeclared && !(load.users > 0 && share.grow(buffer.bytes)) ? noRoom() : undefined;
    });
    const body = buffer.end();
    if (!Buffer.isBuffer(body)) return { excerpt: body, fault: fault as ProcuraError };
    if (tenant === undefined) return body;

    load.weight = weightOf(body, this.#limits);
    if (load.weight <= SMALL_BYTES) return body;
    if (load.users === 0 || !share.grow(load.weight)) throw noRoom();
    await this.during(request, this.#intake.large(tenant, load.weight));
    if (load.users === 0) throw new HttpError(400, 'The caller has left.');
    return body;
  }
}

/** Stops at the first error that `take` returns. The stream stays whole, so that the caller can still be answered. */
function forEachChunk(stream: IncomingMessage, take: (chunk: Buffer) => Error | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    const onData = (chunk: Buffer) => {
      const error = take(chunk);
      if (error) finish(error);
    };
    const onBroken = () => finish(new HttpError(400, 'The request is malformed.'));
    const finish = (error?: Error) => {
      stream.off('data', onData).off('end', finish).off('close', onBroken);
      if (error) reject(error);
      else resolve();
    };
    if (stream.destroyed) onBroken();
    else stream.on('data', onData).on('end', finish).on('close', onBroken);
  });
}

/** What a route that takes calls is given. */
export function bodyOf({ body }: FastifyRequest): { bytes?: Buffer | undefined; unread?: UnreadBody } {
  return body === undefined || Buffer.isBuffer(body) ? { bytes: body } : { unread: body as UnreadBody };
}
