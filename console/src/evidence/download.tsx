import { useMutation, useQuery } from '@tanstack/react-query';
import { useState } from 'react';
import type { DownloadFile, Downloads } from '../../../src/server/views/contract.ts';
import { get, post } from '../lib/api.ts';
import { fullTime } from '../lib/format.ts';
import { queryOf } from '../lib/router.tsx';
import { useSession } from '../lib/session.ts';
import { KINDS } from '../parts/badges.tsx';
import { Button } from '../parts/button.tsx';
import { Dialog, Opens } from '../parts/dialog.tsx';
import { Icon } from '../parts/icon.tsx';
import { Field, Fields, Notice } from '../parts/layout.tsx';
import { Loaded, Problem } from '../parts/loaded.tsx';
import { Text } from '../parts/text.tsx';
import { localZone, STATES } from '../payments/words.ts';

const PATH = '/console/api/downloads';

type Filter = Readonly<Record<string, string | undefined>>;

const TERMS = { actor: 'Agent', principal: 'Principal', grant: 'Grant', tool: 'Tool', find: 'Search' } as const;

/** For operators and auditors: the evidence and the statement of what a page has filtered, and how to check them. */
export function Download({ filter }: { filter: Filter }) {
  const { oversees } = useSession();
  const name = (
    <>
      <Icon name="download" />
      Download
    </>
  );
  return (
    <Opens name={name} when={oversees}>
      {(close) => (
        <Dialog title="Download for an auditor" onClose={close}>
          <Plan filter={filter} />
        </Dialog>
      )}
    </Opens>
  );
}

/** It is read once, so that every file is of the same moment. */
function Plan({ filter: { q, ...filter } }: { filter: Filter }) {
  const [path] = useState(PATH + queryOf({ timeZone: localZone(), ...filter, find: q }));
  const query = useQuery({ queryKey: [path], queryFn: () => get<Downloads>(path), staleTime: 'static', gcTime: 0 });
  return (
    <Loaded query={query}>
      {(plan) => (
        <>
          <Contents plan={plan} />
          <Files plan={plan} />
        </>
      )}
    </Loaded>
  );
}

function Contents({ plan: { filter, compare, archivedUntil, hasErasures } }: { plan: Downloads }) {
  const { since, until, kind, key, state, timeZone } = filter;
  return (
    <>
      <Fields>
        <Field name="From">{since ? fullTime(since) : 'The first record'}</Field>
        <Field name="Before">{until ? fullTime(until) : 'When you opened this'}</Field>
        {(Object.keys(TERMS) as (keyof typeof TERMS)[]).map((name) => (
          <Field key={name} name={TERMS[name]}>
            {filter[name] && <Text>{filter[name] + (name === 'grant' ? ', and those delegated from it' : '')}</Text>}
          </Field>
        ))}
        <Field name="Outcome">{kind && KINDS[kind].name}</Field>
        <Field name="Business key">{key && <Text>{`${key}, in the statement only`}</Text>}</Field>
        <Field name="State">{state && `${STATES[state].name}, in the statement only`}</Field>
      </Fields>
      <p className="muted">
        The evidence also has the other records that it takes to check these, such as their grants.
        {compare && ` The statement has a row for each payment among them, dated in ${timeZone}.`}
      </p>
      {archivedUntil && (
        <Notice tone="warn" title={`The records up to ${fullTime(archivedUntil)} were archived`}>
          They are not in these files. Give the auditor the archive too.
        </Notice>
      )}
      {hasErasures && (
        <Notice tone="plain" title="Some data has been erased">
          Those records still verify. An erased payment has no amount and no business key.
        </Notice>
      )}
    </>
  );
}

const FILES: Record<DownloadFile, string> = {
  evidence: 'Download evidence',
  statement: 'Download statement (CSV)',
  key: 'Download key',
};

/** The browser saves it as it comes, so the page never holds it. */
async function save(file: DownloadFile, { filter, files }: Downloads): Promise<string> {
  const { ticket } = await post<{ ticket: string }>(PATH);
  const href = `${PATH}/${file}${queryOf({ ...filter, asOf: `${filter.asOf}`, ticket })}`;
  Object.assign(document.createElement('a'), { href, download: files[file] }).click();
  return files[file];
}

function Files({ plan }: { plan: Downloads }) {
  const {
    mutate,
    data: name,
    error,
    isPending,
  } = useMutation({ mutationFn: (file: DownloadFile) => save(file, plan) });
  const files = (Object.keys(FILES) as DownloadFile[]).filter((file) => plan.compare || file !== 'statement');
  return (
    <>
      <div className="buttons">
        {files.map((file) => (
          <Button key={file} look={file === 'key' ? '' : 'primary'} onClick={() => isPending || mutate(file)}>
            {FILES[file]}
          </Button>
        ))}
      </div>
      <p role="status" className="muted">
        {name && `Your browser is fetching ${name}. Its list of downloads says if that fails.`}
      </p>
      <Problem error={error} />
      <Code name="Public key" text={plan.key}>
        Whoever was given it before should check that it is the same.
      </Code>
      <Code name="Verify the evidence" text={plan.verify}>
        Run it where the file is. It needs no network, and says what the file can prove complete.
      </Code>
      {plan.compare && (
        <Code name="Check the statement against the evidence" text={plan.compare}>
          It makes the statement again from the verified evidence, and prints any line that differs.
        </Code>
      )}
    </>
  );
}

function Code({ name, text, children }: { name: string; text: string; children: string }) {
  const copy = useMutation({ mutationFn: () => navigator.clipboard.writeText(text) });
  return (
    <div>
      <div className="spread">
        <h3>{name}</h3>
        <button type="button" className="more" aria-label={`Copy: ${name}`} onClick={() => copy.mutate()}>
          {copy.isSuccess ? 'Copied' : copy.isError ? 'Select it to copy it' : 'Copy'}
        </button>
      </div>
      <figure className="code command" aria-label={name}>
        <Text mono>{text}</Text>
      </figure>
      <small className="muted">{children}</small>
    </div>
  );
}
