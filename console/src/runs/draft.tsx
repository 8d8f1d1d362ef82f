import { useEffect, useId, useRef, useState } from 'react';
import { isSameParty } from '../../../src/core/grants/party.ts';
import type { DecisionRow, RuleDraft } from '../../../src/server/views/contract.ts';
import { route } from '../lib/api.ts';
import { counted, grouped } from '../lib/format.ts';
import { useRead } from '../lib/queries.ts';
import { useSession } from '../lib/session.ts';
import { Button, usePauseAfter } from '../parts/button.tsx';
import { Opens } from '../parts/dialog.tsx';
import { Badge, Notice } from '../parts/layout.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { Subject } from '../parts/subject.tsx';
import { Text } from '../parts/text.tsx';

type Drafted = Exclude<RuleDraft, { why: string }>;

/** For a decision that asked a person. */
export const DraftRule = ({ decisionId }: { decisionId: string }) => (
  <Opens name="Draft a rule">{(close) => <DraftDialog decisionId={decisionId} onClose={close} />}</Opens>
);

/** The same on a page of any call, where no rule is ever drafted for a payment, nor for a stranger to the policy. */
export function OfferOfRule({ call }: { call: Pick<DecisionRow, 'decisionId' | 'money' | 'principal'> }) {
  const { id, roles } = useSession();
  if (call.money.length > 0 || (roles.length === 0 && !isSameParty(id, call.principal ?? ''))) return null;
  return (
    <div className="spread">
      <small>Was this prompt needless?</small>
      <DraftRule decisionId={call.decisionId} />
    </div>
  );
}

function DraftDialog({ decisionId, onClose }: { decisionId: string; onClose(): void }) {
  const query = useRead<RuleDraft>(route`/console/api/decisions/${decisionId}/draft`, { everyMs: false });
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useEffect(() => dialog.current?.showModal(), []);
  usePauseAfter(decisionId);
  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={onClose}>
      <form method="dialog">
        <h2 id={titleId}>A rule to let this pass unasked</h2>
        <div className="dialog-body stack draft">
          <Loaded query={query}>
            {(draft) =>
              'why' in draft ? (
                <Notice tone="warn" title="No rule is drafted">
                  That is because <Text>{draft.why}</Text>.
                </Notice>
              ) : (
                <Draft draft={draft} />
              )
            }
          </Loaded>
        </div>
        <div className="dialog-foot">
          <div className="buttons">
            <Button onClick={() => dialog.current?.close()}>Close</Button>
          </div>
        </div>
      </form>
    </dialog>
  );
}

function placeOf({ file, afterLine }: Drafted): string {
  if (file === undefined) return 'Add this to the rules of the policy.';
  if (afterLine !== undefined) return `Add this to ${file}, after line ${afterLine}.`;
  return `Add this to ${file}, between the brackets of the list “rules”. Make that list if there is none.`;
}

function Draft({ draft }: { draft: Drafted }) {
  const { yaml, rules, others, spared, tried, needsRelease } = draft;
  const text = useRef<HTMLPreElement>(null);
  const [copied, setCopied] = useState('');
  async function copy() {
    try {
      await navigator.clipboard.writeText(`${yaml}\n`);
      setCopied('Copied.');
    } catch {
      getSelection()?.selectAllChildren(text.current as Node);
      setCopied('The browser would not copy it. It is selected, so copy it yourself.');
    }
  }
  return (
    <>
      <p>
        Nothing has been changed. <Text>{placeOf(draft)}</Text>
        {needsRelease && ' It decides nothing until the policy is signed and released.'}
      </p>
      <figure aria-label="Drafted rule">
        <pre ref={text} className="code">
          {yaml}
        </pre>
      </figure>
      <p className="buttons">
        <Button look="primary" onClick={copy}>
          Copy
        </Button>
        <span role="status">{copied}</span>
      </p>
      <h3>What else it lets through</h3>
      <ul className="points">
        {[...new Set(rules.flatMap(reachOf))].map((sentence) => (
          <li key={sentence}>
            <Text>{sentence}</Text>
          </li>
        ))}
      </ul>
      <p>
        {spared > 1 || others.length > 0
          ? `It would have spared ${grouped(spared)} of this tool’s last ${counted(tried, 'prompt')}`
          : 'It would have spared none of this tool’s other recent prompts'}
        {others.length > 0 ? ', with these among them:' : '.'}
      </p>
      {others.length > 0 && (
        <ul className="points">
          {others.map((other) => (
            <li key={JSON.stringify(other)}>
              <Subject {...other} /> {other.wasRefused && <Badge tone="bad">A person refused this</Badge>}
            </li>
          ))}
        </ul>
      )}
    </>
  );
}

function reachOf({ tools, commands, verbs, resources, actors, when }: Drafted['rules'][number]): string[] {
  const exact = resources.find((each) => each.startsWith('command:///'));
  const named = resources.filter((each) => each !== `mcp://${tools[0]}`);
  const places = named.map((each) => each.replace(/^(.*)\/\*\*$/, 'every address of $1')).join(', ');
  const bounds = `does no more than “${verbs.join(', ')}”${places && ` on ${places}`}`;
  const isConfined = when.startsWith('confined');
  return [
    exact
      ? 'This same command, alone or as a part of a longer one whose other parts pass.'
      : commands
        ? `Any command that starts with “${commands[0]}”, whatever its further words, if it ${bounds}.`
        : `Any call of ${tools[0]} that ${bounds}, whatever else it sends.`,
    ...(verbs.includes('execute') && commands ? ['Whatever code that runs, which the agent may have changed.'] : []),
    actors
      ? `Only for ${actors.join(', ')}.`
      : `For the agent and its sub-agents, in every run ${isConfined ? 'in the sandbox' : 'with or without the sandbox'}.`,
  ];
}
