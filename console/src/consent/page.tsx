import { useEffect } from 'react';
import type { Question } from '../../../src/server/consent/routes.ts';
import { AGAIN } from '../../../src/server/console/contract.ts';
import { Door, LoginFailure, LoginPage } from '../frame/login.tsx';
import { useRead } from '../lib/queries.ts';
import { loginUrl, rememberEntrance } from '../lib/session.ts';
import { Notice } from '../parts/layout.tsx';
import { Problem } from '../parts/loaded.tsx';
import { Text } from '../parts/text.tsx';
import { Choice } from './choice.tsx';

const Leave = ({ question }: { question: Question }) => (
  <div className="buttons">
    {question.hasProvider && (
      <a className="button primary" href={loginUrl({ at: question.entrance, again: true })}>
        Log in again
      </a>
    )}
    <a className="button" href={question.declineUrl}>
      Back to {question.returnsTo ? <Text>{question.returnsTo}</Text> : 'the app'}
    </a>
  </div>
);

function Asker({ question: { app, returnsTo, service, person } }: { question: Question }) {
  const name = app.name && (
    <strong>
      <Text>{app.name}</Text>
    </strong>
  );
  return (
    <>
      <p>
        {app.isConfigured && name ? name : name ? <>An app that calls itself {name}</> : 'An app with no name'} asks to
        use{' '}
        <strong>
          <Text>{service}</Text>
        </strong>{' '}
        for you, <Text>{person ?? ''}</Text>.
      </p>
      <Notice
        tone={app.isConfigured && returnsTo ? 'info' : 'warn'}
        title={<>The access goes to {returnsTo ? <Text>{returnsTo}</Text> : 'a program on this device (localhost)'}</>}
      >
        {app.publisher && (
          <>
            Its description comes from <Text>{app.publisher}</Text>.{' '}
          </>
        )}
        {returnsTo ? !app.isConfigured && 'Nobody has checked its name. ' : 'Any program here could give that name. '}
        Go on only if you have just asked it to connect.
      </Notice>
    </>
  );
}

/** The login that must come before the question, if any. A stronger one is tried only once. */
function loginFirst({ hasProvider, person, offers, entrance: at }: Question): string | undefined {
  if (!hasProvider) return undefined;
  if (!person) return loginUrl({ at });
  const isTooWeak = offers.length > 0 && offers.every(({ needsStrongerLogin }) => needsStrongerLogin);
  return isTooWeak && !location.search.endsWith(AGAIN) ? loginUrl({ at, again: true, mark: AGAIN }) : undefined;
}

/** Where an MCP client sends a person. It has no navigation, since it is for people who know nothing of the console. */
export function ConsentPage({ failure }: { failure: string | undefined }) {
  const { data: question, error } = useRead<Question>(`/console/api/consent${location.search}`, { everyMs: false });
  const next = question && !failure ? loginFirst(question) : undefined;
  useEffect(() => {
    if (next) location.replace(next);
    else if (question?.offers.length) rememberEntrance(question.entrance);
  }, [next, question]);

  if (!question || next) {
    return (
      error && (
        <Door title="This app cannot connect">
          <Problem error={error} />
        </Door>
      )
    );
  }
  if (!question.person && !question.hasProvider) return <LoginPage methods={['link']} failure={failure} />;
  if (question.offers.length > 0 && !failure) {
    return (
      <Door title="Let this app act for you?" isWide>
        <Asker question={question} />
        <Choice question={question} />
      </Door>
    );
  }
  return (
    <Door title="This app cannot connect">
      {failure && failure !== 'no_access' ? (
        <LoginFailure failure={failure} />
      ) : (
        <p>
          {question.person && !failure ? <Text>{question.person}</Text> : 'Your account'} has no access to{' '}
          <Text>{question.service}</Text> to give to this app. Check the address that you gave it, or ask your
          administrator.
        </p>
      )}
      <Leave question={question} />
    </Door>
  );
}
