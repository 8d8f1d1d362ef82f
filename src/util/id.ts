import { randomUUID } from 'node:crypto';

/** A UUID of version 7 (RFC 9562): the time, then 74 random bits. An index takes such ids at its end, which is cheap. */
export function orderedId(): string {
  const time = Math.floor(Date.now()).toString(16).padStart(12, '0');
  return `${time.slice(0, 8)}-${time.slice(8)}-7${randomUUID().slice(15)}`;
}
