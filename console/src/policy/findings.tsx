import type { Findings as Found } from '../../../src/server/views/contract.ts';
import { counted } from '../lib/format.ts';
import { SLOW_MS, useRead } from '../lib/queries.ts';
import { Link, pathTo } from '../lib/router.tsx';
import { Ago } from '../parts/figures.tsx';
import { Card, Notice } from '../parts/layout.tsx';
import { Text } from '../parts/text.tsx';
import { useFolded } from '../parts/value.tsx';
import { RuleLink } from './version.tsx';

export function Findings() {
  const { data } = useRead<Found>('/console/api/policy/findings', { everyMs: SLOW_MS });
  const { flaws = [], flawCount = 0, tools = [], isTooLarge = false } = data ?? {};
  const [shown, more] = useFolded(flaws, 3);
  return (
    <>
      {tools.length > 0 && (
        <Card title="New or changed tools">
          <div className="section">
            {tools.map(({ tool, decisionId, time, isRefused }) => (
              <Notice key={tool} tone="warn" title={<Text>{tool}</Text>}>
                At <Link to={pathTo('activity', decisionId)}>its last call</Link>, <Ago time={time} />, its server had{' '}
                {isRefused ? 'changed it, so it was refused.' : 'added or changed it, so a call needs a person.'}
              </Notice>
            ))}
            <small>
              <code>procura check</code> shows each change, and <code>procura check --accept</code> accepts them.
            </small>
          </div>
        </Card>
      )}
      {isTooLarge && (
        <Notice tone="plain">
          A policy of this size is not checked here. Run <code>procura check</code>.
        </Notice>
      )}
      {flawCount > 0 && (
        <Card title="Problems in the rules in force" aside={counted(flawCount, 'finding')}>
          <div className="section">
            {shown.map(({ severity, message, ...rule }) => (
              <Notice
                key={rule.digest + rule.rule + message}
                tone={severity === 'error' ? 'warn' : 'plain'}
                title={<RuleLink {...rule} />}
              >
                <Text>{message}</Text>
              </Notice>
            ))}
            {more}
            <small>
              <code>procura check</code> finds more: it also reads the grants, and asks the servers.
            </small>
          </div>
        </Card>
      )}
    </>
  );
}
