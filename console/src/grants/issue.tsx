import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import type { DraftPreview, GrantNode, ToolSummary } from '../../../src/server/views/contract.ts';
import { isPeriod } from '../../../src/util/calendar.ts';
import { parseDuration } from '../../../src/util/time.ts';
import { post, route } from '../lib/api.ts';
import { grouped, linesOf } from '../lib/format.ts';
import { useRead } from '../lib/queries.ts';
import { navigate, pathTo } from '../lib/router.tsx';
import { periodOf } from '../parts/budget.tsx';
import { useChange } from '../parts/change.tsx';
import { Choice, Dialog, type Entered, Input, Lines, Select } from '../parts/dialog.tsx';
import { Notice } from '../parts/layout.tsx';
import { spelled, Text } from '../parts/text.tsx';
import { Terms } from './terms.tsx';

const PERIODS = {
  '': 'In all',
  day: 'Per day',
  week: 'Per week',
  month: 'Per month',
  quarter: 'Per quarter',
  year: 'Per year',
  '1h': 'In any hour',
  '24h': 'In any 24 hours',
  '7d': 'In any 7 days',
  '30d': 'In any 30 days',
};

/** Where a refusal speaks to whoever writes a statement by hand. */
const inFormWords = (detail: string): string =>
  detail
    .replace(', or list that budget too', '')
    .replace(/^a child's max_depth/, 'max_depth: it')
    .replace(/^not_before is not before expires_at/, 'time: it would end before it starts')
    .replace(/ \(limits\.\w+\)$/, '');

function endAfter(duration: string): string {
  try {
    return new Date(Date.now() + parseDuration(duration)).toISOString();
  } catch (error) {
    throw new Error(`time: ${(error as Error).message}`);
  }
}

/** What is left blank is left out, so that a child inherits it. Each field has the name by which a refusal calls it. */
function draftOf(entered: Entered) {
  const [amount, calls, depth, validFor] = ['budgets', 'calls', 'max_depth', 'time'].map(entered);
  const budgets = amount && [
    { amount, currency: entered('currency'), per: entered('per'), time_zone: entered('time_zone') },
  ];
  return {
    authority_id: entered('authority_id'),
    principal: entered('principal'),
    actor: entered('actor'),
    resources: linesOf(entered('resources')),
    aars_actions: linesOf(entered('aars_actions')),
    purposes: linesOf(entered('purposes')),
    limits: (budgets || calls) && { budgets, calls: calls && Number(calls) },
    delegation: Number(depth) > 0 ? { redelegation: true, max_depth: Number(depth) } : undefined,
    expires_at: validFor && endAfter(validFor),
  };
}

/** A form, and then what the grant would reach. Only the second step issues it. */
export function Issue({ parent, onClose }: { parent?: GrantNode; onClose(): void }) {
  const review = useMutation({
    async mutationFn(entered: Entered) {
      const statement = draftOf(entered);
      const preview = await post<DraftPreview>('/console/api/drafts', { statement, parent: parent?.id });
      if (!preview.ok) throw new Error(preview.reasons.map(({ detail }) => inFormWords(detail)).join('\n'));
      return preview;
    },
  });
  const issue = useChange(async (draft: object) => {
    const path = parent ? route`/v1/grants/${parent.id}/delegate` : '/v1/grants';
    const { authority_id } = await post<{ authority_id: string }>(path, draft);
    onClose();
    navigate(pathTo('grants', authority_id));
    return 'Grant issued';
  });
  const preview = review.data;
  function back() {
    review.reset();
    issue.reset();
  }
  return (
    <Dialog
      title={parent ? `Delegate from ${spelled(parent.id)}` : 'Issue a grant'}
      action={preview ? 'Issue' : 'Review'}
      error={review.error ?? issue.error}
      isBusy={review.isPending || issue.isPending}
      onBack={preview && back}
      onSubmit={(entered) => (preview ? issue.send(preview.draft) : review.mutate(entered))}
      onClose={onClose}
    >
      <div className="stack" hidden={preview !== undefined}>
        <Form parent={parent} />
      </div>
      {preview && (
        <>
          <p>
            This lets <Text>{preview.statement.actor.id}</Text> act for <Text>{preview.statement.principal.id}</Text> as
            follows.
          </p>
          <Terms statement={preview.statement} tools={preview.tools} />
          {preview.findings.map(({ severity, message }) => (
            <Notice key={message} tone={severity === 'error' ? 'bad' : 'warn'}>
              <Text>{message}</Text>
            </Notice>
          ))}
        </>
      )}
    </Dialog>
  );
}

function Form({ parent }: { parent: GrantNode | undefined }) {
  const { data: tools = [] } = useRead<ToolSummary[]>('/console/api/tools', { everyMs: false });
  const verbs = parent?.verbs ?? [...new Set(tools.flatMap((tool) => tool.verbs))];
  const [per, setPer] = useState('');
  const above = parent?.budgets ?? [];
  const zone = above.find(({ time_zone }) => time_zone)?.time_zone ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
  const example = (text: string) => (parent ? 'As its parent' : text);
  return (
    <>
      <div className="pair">
        {!parent && <Input name="principal" label="Principal" placeholder="human:controller" required />}
        <Input name="actor" label="Agent" placeholder="agent:payables" required />
      </div>
      <Lines
        name="resources"
        label="Resources"
        hint="One pattern a line: * is one segment, and a closing ** is all below."
        placeholder={example('mcp://bank/suppliers/*')}
        spellCheck={false}
        required={!parent}
      />
      <fieldset className="verbs">
        <legend>Verbs</legend>
        {verbs.map((verb) => (
          <Choice key={verb} type="checkbox" name="aars_actions" value={verb} label={verb} />
        ))}
        {parent && <small>With none, as its parent</small>}
      </fieldset>
      <div className="pair">
        <Input
          name="budgets"
          label="Budget"
          inputMode="decimal"
          placeholder={example('No limit')}
          required={per !== ''}
        />
        <Input
          name="currency"
          label="Currency"
          placeholder="Such as EUR"
          maxLength={3}
          defaultValue={above[0]?.currency}
        />
      </div>
      <div className="pair">
        <Select name="per" label="Per" onChange={({ target }) => setPer(target.value)}>
          {Object.entries(PERIODS).map(([value, name]) => (
            <option key={value} value={value}>
              {name}
            </option>
          ))}
        </Select>
        {isPeriod(per) && <Input name="time_zone" label="Time zone" defaultValue={zone} required />}
      </div>
      {above.length > 0 && (
        <small>
          It also stays within its parent’s{' '}
          {above.map((each) => `${grouped(each.amount)} ${each.currency} ${periodOf(each)}`).join(' and ')}.
        </small>
      )}
      <div className="pair">
        <Input name="time" label="Valid for" placeholder={example('Such as 30d')} required={!parent} />
        <Input name="calls" label="Calls at most" type="number" min={0} placeholder={example('No limit')} />
        <Input name="max_depth" label="Delegation depth" type="number" min={0} placeholder="0" />
      </div>
      <div className="pair">
        <Input name="authority_id" label="Grant id" placeholder="Optional" />
        <Input name="purposes" label="Purpose" placeholder={example('Optional')} />
      </div>
    </>
  );
}
