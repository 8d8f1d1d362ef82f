import type { Anonymous, Session } from '../../../src/server/console/login.ts';
import { isRefusal, keepTo } from '../lib/api.ts';
import { SESSION, SLOW_MS, useRead } from '../lib/queries.ts';
import { SessionContext } from '../lib/session.ts';
import { Problem } from '../parts/loaded.tsx';
import { Frame } from './frame.tsx';
import { Door, LoginPage } from './login.tsx';

export function App({ failure }: { failure: string | undefined }) {
  const { data: session, error } = useRead<Session | Anonymous>(SESSION, { everyMs: SLOW_MS });
  if (error && (!session || isRefusal(error))) {
    return (
      <Door title="The console cannot open">
        <Problem error={error} />
        <a className="button" href={isRefusal(error) ? '/console/' : location.href}>
          {isRefusal(error) ? 'Go to the front page' : 'Try again'}
        </a>
      </Door>
    );
  }
  if (!session) return null;
  if (!session.authenticated) return <LoginPage methods={session.methods} failure={failure} />;
  keepTo(session.tenant);
  return (
    <SessionContext value={session}>
      <Frame key={session.id} failure={failure} />
    </SessionContext>
  );
}
