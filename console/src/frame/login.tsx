import { type ReactNode, useEffect } from 'react';
import type { LoginError } from '../../../src/server/console/contract.ts';
import type { Anonymous } from '../../../src/server/console/login.ts';
import { usePlace } from '../lib/router.tsx';
import { knownEntrance, loginUrl, rememberPage } from '../lib/session.ts';
import { Brand } from '../parts/icon.tsx';
import { Notice, useTitle } from '../parts/layout.tsx';

const FAILURES = new Map<string, string>(
  Object.entries({
    spent: 'This link has been used, or has expired. Make a new one.',
    unavailable: 'Your identity provider could not be reached. Try again in a moment.',
    refused: 'Your identity provider did not confirm who you are.',
    expired: 'The login took too long. Start it again.',
    no_access: 'Your account has no access to any tenant. Ask an operator for a role.',
  } satisfies Record<LoginError | 'spent', string>),
);

export const LoginFailure = ({ failure }: { failure: string }) => (
  <Notice tone="bad">{FAILURES.get(failure) ?? 'The login failed. Try again.'}</Notice>
);

/** A page for someone who is not let in. */
export function Door({ title, isWide, children }: { title: string; isWide?: boolean; children: ReactNode }) {
  useTitle(title);
  return (
    <main className={isWide ? 'door wide' : 'door'}>
      <Brand />
      <div className="card stack">
        <h1>{title}</h1>
        {children}
      </div>
    </main>
  );
}

export function LoginPage({ methods, failure }: { methods: Anonymous['methods']; failure: string | undefined }) {
  const { page, id } = usePlace();
  const at = knownEntrance();
  const hasProvider = methods.includes('oidc') || at?.includes(':');
  useEffect(rememberPage, []);
  return (
    <Door title="Log in">
      {failure && <LoginFailure failure={failure} />}
      <p className="muted">
        {page === 'approvals' && id
          ? 'An agent has asked for approval. Log in to see the request.'
          : 'See what your agents may do, and answer what they ask.'}
      </p>
      {hasProvider && (
        <a className="button primary" href={loginUrl({ at })}>
          Log in with single sign-on
        </a>
      )}
      <div className={hasProvider ? 'other-way stack' : 'stack'}>
        <p>{hasProvider ? 'Or run' : 'Run'} this where Procura is set up, and open the one-time link that it prints.</p>
        <pre className="code">procura console</pre>
      </div>
    </Door>
  );
}
