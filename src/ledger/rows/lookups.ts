/** Second keys, by which rows are found without their ids. Their form is part of the stored format. */
import { hash } from 'node:crypto';
import { exactId } from '../../core/grants/party.ts';
import type { ReservationState } from '../../core/records/record.ts';
import { boundedCache, getOrInsert } from '../../util/cache.ts';
import { type ApprovalRequest, standsUnder } from './approvals.ts';

const grantKeys = boundedCache<[key: string]>(10_000);

/** Eight characters for each grant, so that what lies under a grant has a key that starts with that grant's. */
export const pathKey = (path: readonly string[]): string =>
  path
    .map((id) => getOrInsert(grantKeys, id, (): [string] => [hash('sha256', id, 'base64url').slice(0, 8)])[0])
    .join('');

/** Finds the pending approvals of one call. */
export const requestKey = ({ chain, digest, call = digest }: ApprovalRequest): string => `${pathKey(chain)} ${call}`;

/** Finds its approval while that is unused. With the chain alone, it starts the keys of all such under this very grant. */
export const approvedKey = ({
  chain,
  digest = '',
  call = digest,
}: Pick<ApprovalRequest, 'chain'> & Partial<ApprovalRequest>): string => `${pathKey(chain)} approved ${call}`;

/** Finds its rejection, which is not under its grant, because no end of the grant cancels it. */
export const rejectionKey = ({ digest }: ApprovalRequest): string => ` rejected ${digest}`;

/** Finds the approvals that stand for a grant and a tool. */
export const standingKey = (request: ApprovalRequest): string =>
  `${pathKey(standsUnder(request))} ${hash('sha256', request.tool)}`;

/** Starts the keys of the reservations in one state under a grant. */
export const reservationKey = (state: ReservationState, path: readonly string[] = []): string =>
  `${state} ${pathKey(path)}`;

export const SWEEPS = 'sweeps';

export const holderKey = (actor: string, principal?: string): string =>
  JSON.stringify([actor, principal && exactId(principal)]);

export const REGISTERED = 'registered';
