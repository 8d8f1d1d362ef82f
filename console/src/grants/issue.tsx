import { useMutation } from '@tanstack/react-query';
import type { DraftPreview, GrantNode, ToolSummary } from '../../../src/server/views/contract.ts';
import { parseDuration } from '../../../src/util/time.ts';
import { post, route } from '../lib/api.ts';
import { linesOf } from '../lib/format.ts';
import { useRead } from '../lib/queries.ts';
import { navigate, pathTo } from '../lib/router.tsx';
import { useChange } from '../parts/change.tsx';
import { Choice, Dialog, type Entered, Input, Lines } from '../parts/dialog.tsx';
import { Notice } from '../parts/layout.tsx';
import { spelled, Text } from '../parts/text.tsx';
import { Terms } from './terms.tsx';

/** What is left blank is left out, so that a child inherits it. */
function draftOf(entered: Entered) {
  const [amount, calls, depth, validFor] = ['amount', 'calls', 'depth', 'for'].map(entered);
  const budgets = amount && [
    { amount, currency: entered('currency'), per: entered('per'), time_zone: entered('zone') },
  ];
  return {
    authority_id: entered('id'),
    principal: entered('principal'),
    actor: entered('actor'),
    resources: linesOf(entered('resources')),
    aars_actions: linesOf(entered('verbs')),
    purposes: linesOf(entered('purpose')),
    limits: (budgets || calls) && { budgets, calls: calls && Number(calls) },
    delegation: Number(depth) > 0 ? { redelegation: true, max_depth: Number(depth) } : undefined,
    expires_at: validFor && new Date(Date.now() + parseDuration(validFor)).toISOString(),
  };
}

/** A form, and then what the grant would reach. Only the second step issues it. */
export function Issue({ parent, onClose }: { parent?: GrantNode; onClose(): void }) {
  const review = useMutation({
    async mutationFn(entered: Entered) {
      const statement = draftOf(entered);
      const preview = await post<DraftPreview>('/console/api/drafts', { statement, parent: parent?.id });
      if (!preview.ok) throw new Error(preview.reasons.map(({ detail }) => detail).join('\n'));
      return { draft: statement, ...preview };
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
            This lets <Text>{preview.draft.actor ?? ''}</Text> act for{' '}
            <Text>{parent?.principal.id ?? preview.draft.principal ?? ''}</Text> as follows.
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
        <legend>Verbs{parent && ' (with none, as its parent)'}</legend>
        {verbs.map((verb) => (
          <Choice key={verb} type="checkbox" name="verbs" value={verb} label={verb} />
        ))}
      </fieldset>
      <div className="pair">
        <Input name="amount" label="Budget" inputMode="decimal" placeholder={example('No limit')} />
        <Input name="currency" label="Currency" placeholder="Such as EUR" maxLength={3} />
      </div>
      <div className="pair">
        <Input name="per" label="Per" placeholder="Such as 30d or month" />
        <Input name="zone" label="Time zone" placeholder="For a month, such as Europe/Berlin" />
      </div>
      <div className="pair">
        <Input name="for" label="Valid for" placeholder={example('Such as 30d')} required={!parent} />
        <Input name="calls" label="Calls at most" type="number" min={0} placeholder={example('No limit')} />
        <Input name="depth" label="Delegation depth" type="number" min={0} placeholder="0" />
      </div>
      <div className="pair">
        <Input name="id" label="Grant id" placeholder="Optional" />
        <Input name="purpose" label="Purpose" placeholder={example('Optional')} />
      </div>
    </>
  );
}
