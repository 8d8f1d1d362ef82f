import { useMutation } from '@tanstack/react-query';
import { type FormEvent, useId, useState } from 'react';
import type { Offer } from '../../../src/server/consent/offers.ts';
import type { Answer, Question } from '../../../src/server/consent/routes.ts';
import { ApiError, keepTo, post } from '../lib/api.ts';
import { grouped } from '../lib/format.ts';
import { pathTo } from '../lib/router.tsx';
import { loginUrl } from '../lib/session.ts';
import { periodOf, ratesOf } from '../parts/budget.tsx';
import { Button, usePauseAfter } from '../parts/button.tsx';
import { Notice } from '../parts/layout.tsx';
import { Problem } from '../parts/loaded.tsx';
import { Text } from '../parts/text.tsx';
import { Chips } from '../parts/value.tsx';
import { lengthInWords, lengthsUpTo, VERB_WORDS } from './words.ts';

async function allow({ offer, form }: { offer: Offer; form: FormData }): Promise<void> {
  const all = (name: string) => form.getAll(name).map(String);
  const verbs = all('verb') as Answer['verbs'];
  if (verbs.length === 0) throw new ApiError(400, 'Choose at least one thing that it may do.');
  const answer: Answer = {
    template: offer.template,
    terms: offer.terms,
    verbs,
    // The longest is the template's own, which may be of any length.
    forMs: Number(form.get('for')) < offer.forMs ? Number(form.get('for')) : undefined,
    budgets: all('budget'),
    quotas: all('quota').map(Number),
    calls: all('calls').map(Number)[0],
  };
  keepTo(offer.tenant);
  location.replace((await post<{ url: string }>(`/console/api/consent${location.search}`, answer)).url);
}

interface LimitProps {
  name: string;
  label: string;
  most: string | number;
  left: string | number;
  notes?: string[];
}

/** What has been used counts against a lower limit too. */
function Limit({ name, label, most, left, notes = [] }: LimitProps) {
  const id = useId();
  const used =
    Number(left) < Number(most)
      ? `Your agents have left ${grouped(left)} of ${grouped(most)}. What they have used counts here too`
      : `Up to ${grouped(most)}, shared by all your agents with this access`;
  return (
    <div className="control">
      <label htmlFor={id}>{label}</label>
      <input
        {...{ id, name, defaultValue: most, min: 0, max: most, step: name === 'budget' ? 'any' : 1 }}
        type="number"
        aria-describedby={`${id}-left`}
        required
      />
      <small id={`${id}-left`}>{[used, ...notes].join('. ')}.</small>
    </div>
  );
}

function Terms({ offer }: { offer: Offer }) {
  const id = useId();
  const { verbs, budgets, quotas, calls } = offer;
  const limits: LimitProps[] = [
    ...budgets.map((each) => ({
      name: 'budget',
      label: `It may spend, in ${each.currency} ${periodOf(each)}`,
      most: each.amount,
      left: each.remaining,
      notes: ratesOf(each),
    })),
    ...quotas.map((each) => ({
      name: 'quota',
      label: `It may use, in ${each.unit} ${periodOf(each)}`,
      most: each.amount,
      left: each.remaining,
    })),
    ...(calls.limit === undefined
      ? []
      : [{ name: 'calls', label: 'Calls in all', most: calls.limit, left: Math.max(0, calls.limit - calls.used) }]),
  ];
  return (
    <>
      <fieldset>
        <legend>It may</legend>
        <div className="options">
          {verbs.map(({ verb, tools }) => (
            <label key={verb} className="choice">
              <input type="checkbox" name="verb" value={verb} defaultChecked />
              <span>
                {VERB_WORDS[verb]}
                {tools.length > 0 && (
                  <small>
                    <Text>{tools.slice(0, 8).join(', ')}</Text>
                    {tools.length > 8 && ` and ${grouped(tools.length - 8)} more`}
                  </small>
                )}
              </span>
            </label>
          ))}
        </div>
      </fieldset>
      <div className="control">
        <label htmlFor={id}>For how long</label>
        <select id={id} name="for">
          {lengthsUpTo(offer.forMs).map((ms) => (
            <option key={ms} value={ms}>
              {lengthInWords(ms)}
            </option>
          ))}
        </select>
      </div>
      {limits.map((limit) => (
        <Limit key={`${limit.label} ${limit.most}`} {...limit} />
      ))}
      {offer.spendsFreely && <Notice tone="warn">This access sets no limit on what it may spend.</Notice>}
      {offer.mayDelegate && <p>It may pass part of this on to other agents.</p>}
      <details>
        <summary>What it can reach</summary>
        <Chips items={offer.resources} />
      </details>
    </>
  );
}

export function Choice({ question: { offers, declineUrl, entrance, hasProvider } }: { question: Question }) {
  const [chosen, choose] = useState(0);
  const offer = offers[chosen] ?? (offers[0] as Offer);
  const { mutate, error, isPending, isSuccess } = useMutation({ mutationFn: allow });
  usePauseAfter('consent');
  const hasTenants = offers.some(({ tenant }) => tenant !== offer.tenant);
  const keyOf = ({ tenant, template }: Offer) => `${tenant} ${template}`;
  const again = loginUrl({ at: entrance, again: true });
  function submit(event: FormEvent<HTMLFormElement>) {
    event.preventDefault();
    mutate({ offer, form: new FormData(event.currentTarget) });
  }
  return (
    <form className="stack" onSubmit={submit}>
      {offers.length > 1 ? (
        <fieldset>
          <legend>Which access</legend>
          <div className="options">
            {offers.map((each, at) => (
              <label key={keyOf(each)} className="choice">
                <input type="radio" name="offer" checked={each === offer} onChange={() => choose(at)} />
                <Text>{`${each.description ?? each.template}${hasTenants ? ` (${each.tenant})` : ''}`}</Text>
              </label>
            ))}
          </div>
        </fieldset>
      ) : (
        offer.description && (
          <h2>
            <Text>{offer.description}</Text>
          </h2>
        )
      )}
      <Terms key={`${keyOf(offer)} ${offer.terms}`} offer={offer} />
      {offer.needsStrongerLogin && (
        <Notice tone="warn" title="This needs a stronger or more recent login">
          Without one, the calls that need it are refused. {hasProvider && <a href={again}>Log in again</a>}
        </Notice>
      )}
      <Problem error={error} />
      <div className="buttons">
        <Button type="submit" look="primary" disabled={isPending || isSuccess}>
          Allow
        </Button>
        <Button onClick={() => location.replace(declineUrl)}>Deny</Button>
      </div>
      <small>
        You can end this at any time, under <a href={pathTo('grants', undefined, { tenant: offer.tenant })}>Grants</a>.{' '}
        {hasProvider && <a href={again}>Use another account</a>}
      </small>
    </form>
  );
}
