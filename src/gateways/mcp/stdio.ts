import { setTimeout as sleep } from 'node:timers/promises';
import { expiryNotice, outOfForce } from '../../core/grants/chain.ts';
import type { Service } from '../../deployment/config/config.ts';
import type { Engine } from '../../engine/engine.ts';
import { refusal } from '../../util/errors.ts';
import { warn } from '../../util/text.ts';
import { type Excerpt, excerptOf, MemoryLimit, maxMessageBytes, weightOf } from '../message.ts';
import { Backpressure } from './backpressure.ts';
import { readLines } from './framing.ts';
import { Gateway } from './gateway.ts';
import { readIncoming, unreadable } from './incoming.ts';
import type { Session } from './session.ts';
import type { Upstream } from './upstream/upstream.ts';

/** How long requests may take to be answered after the client has closed its end. */
const FAREWELL_MS = 5000;

const NO_ROOM = 'the requests under way take all of limits.bytes_in_flight';

/** Serves one client on standard input and output, until it leaves or a signal comes. */
export async function serveStdio(
  engine: Engine,
  service: Service,
  upstream: Upstream,
  caller: Session['caller'],
  waitMs: number,
): Promise<void> {
  const { chain, blocks } = await engine.authorities.read(caller.grant);
  for (const { detail } of outOfForce(chain.links, blocks, engine.tenant.store.nowMs()))
    warn(`calls will be refused: ${detail}`);
  for (const notice of chain.links.flatMap((link) => expiryNotice(link, engine.tenant.store.nowMs()) ?? []))
    warn(notice);

  let deadlineMs = Infinity;
  // A client that has closed its end could no longer cancel, so a call that still waits must not go on.
  const waitLimit = waitMs > 0 ? { forMs: waitMs, isOver: () => deadlineMs < Infinity } : undefined;
  engine.background.startNotices();
  const { config } = engine;
  const backpressure = new Backpressure(new MemoryLimit(config.limits.bytesInFlight));
  const stdout = backpressure.feed(process.stdout);
  const toClient = (text: string) => stdout.write(`${text}\n`);
  const gateway = new Gateway({ engine, chain, options: caller }, service, upstream, toClient, backpressure);
  const requests = new MemoryLimit(config.limits.bytesInFlight);
  const onLine = (line: Buffer | Excerpt) => {
    const incoming = readIncoming(line, config);
    if (!incoming) return;
    // An answer to the server is never refused for room: the calls that fill it may be waiting for that.
    const hasRequest =
      incoming.kind === 'batch'
        ? incoming.members.some(({ kind }) => kind === 'request')
        : incoming.kind === 'request' && !incoming.fault;
    if (!hasRequest || !Buffer.isBuffer(line)) return gateway.receive(incoming);
    const [share, weight] = [requests.share(), weightOf(line, config.limits)];
    if (!share.grow(weight)) return gateway.receive(unreadable(excerptOf(line), refusal('SERVER_OVERLOADED', NO_ROOM)));
    const weighed =
      incoming.kind === 'request' ? { ...incoming, request: { ...incoming.request, weight } } : { ...incoming, weight };
    gateway.receive(weighed, { waitLimit, onEnded: () => share.set(0) });
  };
  readLines(process.stdin, maxMessageBytes(config.limits), onLine, () => backpressure.whenNotFull());

  await new Promise<void>((resolve) => {
    const leaveWithin = (ms: number) => () => {
      deadlineMs = Math.min(deadlineMs, performance.now() + ms);
      resolve();
    };
    process.stdin.on('end', leaveWithin(FAREWELL_MS)).on('error', leaveWithin(0));
    process.stdout.on('error', leaveWithin(0));
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, leaveWithin(0));
  });
  process.stdin.destroy();
  while (gateway.isBusy && performance.now() < deadlineMs) await sleep(5);
  // The server goes first, because a reply that it gives on its way out still settles its call.
  backpressure.close();
  await upstream.close();
  await engine.drain(0);
}
