import type { PaymentRow } from '../../../src/server/views/contract.ts';
import type { Tone } from '../parts/layout.tsx';

export const STATES: Record<PaymentRow['state'], { name: string; tone: Tone; about?: string }> = {
  paid: { name: 'Paid', tone: 'good' },
  pending: { name: 'Pending', tone: 'info', about: 'Its provider has yet to say' },
  held: { name: 'On hold', tone: 'warn', about: 'Its outcome is not known' },
  failed: { name: 'Failed', tone: 'plain', about: 'No money moved' },
  reversed: { name: 'Reversed', tone: 'bad' },
  partly_refunded: { name: 'Partly refunded', tone: 'info' },
  refunded: { name: 'Refunded', tone: 'plain' },
};

/** A time where the list's dates start. */
export const timeIn = (timeZone: string, time: string): string =>
  new Date(time).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short', hourCycle: 'h23', timeZone });

export const localZone = (): string => new Intl.DateTimeFormat().resolvedOptions().timeZone;
