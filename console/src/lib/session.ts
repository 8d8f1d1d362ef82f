import { createContext, use } from 'react';
import { SESSION_HEADER } from '../../../src/server/console/contract.ts';
import type { Login, Session } from '../../../src/server/console/login.ts';
import { MINUTE_MS } from '../../../src/util/time.ts';
import { ApiError, post } from './api.ts';
import { navigate, queryOf } from './router.tsx';

const ENTRANCE = 'procura-entrance';
const WANTED = 'procura-wanted';
const WANTED_MS = 15 * MINUTE_MS;

export const SessionContext = createContext<Session | undefined>(undefined);

/** The roles only decide what is offered. The server decides what is done. */
export function useSession() {
  const session = use(SessionContext) as Session;
  const operates = session.roles.includes('operator');
  return { ...session, operates, oversees: operates || session.roles.includes('auditor') };
}

/** A tenant with a provider of its own has no other way to its login, so the browser keeps the last entrance that worked. */
export function rememberEntrance(entrance: string | undefined): void {
  if (entrance?.includes(':')) localStorage.setItem(ENTRANCE, entrance);
  else localStorage.removeItem(ENTRANCE);
}

export const knownEntrance = (): string | undefined =>
  new URLSearchParams(location.search).get('at') ?? localStorage.getItem(ENTRANCE) ?? undefined;

/** The login that comes back to this page. With `again`, the provider asks although it knows the person. */
export const loginUrl = ({
  at,
  again,
  mark = '',
}: {
  at: string | undefined;
  again?: boolean;
  mark?: string;
}): string =>
  `/console/oidc/start${queryOf({ next: location.pathname + location.search + mark, at, again: again ? '1' : undefined })}`;

const isFront = () => /^\/console\/?$/.test(location.pathname);

/** A one-time link opens the front page in another tab, which then goes on to the page that was asked for here. */
export function rememberPage(): void {
  if (isFront()) return;
  localStorage.setItem(WANTED, JSON.stringify({ path: location.pathname + location.search, atMs: Date.now() }));
}

/** Takes the end of a login out of the address. It resolves to why the login failed, if it did. */
export async function finishLogin(): Promise<string | undefined> {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const [secret, error] = [fragment.get('login'), fragment.get('error')];
  if (!secret && !error) return undefined;
  navigate(location.pathname + location.search, { replace: true });
  if (!secret) return error as string;
  try {
    localStorage.setItem(SESSION_HEADER, (await post<Login>('/console/api/login', { secret })).token);
  } catch (failure) {
    return failure instanceof ApiError && failure.status === 401 ? 'spent' : 'failed';
  }
  const wanted = JSON.parse(localStorage.getItem(WANTED) ?? '{}');
  localStorage.removeItem(WANTED);
  if (isFront() && Date.now() - wanted.atMs < WANTED_MS) location.replace(wanted.path);
  return undefined;
}

export async function logOut(): Promise<void> {
  await post('/console/api/logout');
  localStorage.removeItem(SESSION_HEADER);
  location.assign('/console/');
}
