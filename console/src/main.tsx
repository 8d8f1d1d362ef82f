import { QueryClientProvider } from '@tanstack/react-query';
import { createRoot } from 'react-dom/client';
import { SESSION_HEADER } from '../../src/server/console/contract.ts';
import { ConsentPage } from './consent/page.tsx';
import { App } from './frame/app.tsx';
import { client } from './lib/queries.ts';
import { finishLogin } from './lib/session.ts';
import './styles/index.css';

// A login link that is pasted over an open page changes only the fragment.
addEventListener('hashchange', () => /^#(login|error)=/.test(location.hash) && location.reload());
// Another tab has logged in or out, and nothing that was read as one person may be shown to the next.
addEventListener('storage', ({ key }) => key === SESSION_HEADER && location.reload());

const failure = await finishLogin();

createRoot(document.getElementById('root') as HTMLElement).render(
  <QueryClientProvider client={client}>
    {location.pathname === '/console/consent' ? <ConsentPage failure={failure} /> : <App failure={failure} />}
  </QueryClientProvider>,
);
