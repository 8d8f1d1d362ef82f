import { randomUUID } from 'node:crypto';

/** A UUID of version 7 (RFC 9562): the time, then 74 random bits. An index takes such ids at its end, which is cheap. */
export function orderedId(): string {
  const time = Math.floor(Date.now()).toString(16).padStart(12, '0');
  return `${time.slice(0, 8)}-${time.slice(8)}-7${randomUUID().slice(15)}`;
}

/** Whether it is a UUID of version 4, as the ids of decisions were in stores of formats 1 and 2. */
export const isRandomId = (id: string): boolean => /^[\da-f]{8}-[\da-f]{4}-4[\da-f-]{21}$/.test(id);
