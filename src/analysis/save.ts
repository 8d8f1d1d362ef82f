import { existsSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { isMap, isSeq, parseDocument } from 'yaml';
import { outcomeOf } from '../core/policy/change.ts';
import { policyOfText } from '../core/policy/layers.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { noDecision } from '../evidence/archived.ts';
import { DECISIONS, readRecords } from '../evidence/log.ts';
import { isDecided } from '../evidence/rebuild.ts';
import { recordedVerdict } from '../evidence/replay.ts';
import { conform, objectSource } from '../util/document.ts';
import { refusal } from '../util/errors.ts';
import { readText, whyUnreadable } from '../util/files.ts';
import { isOversizeNumber } from '../util/json.ts';
import { fixturesDocument, readFixtures } from './fixture.ts';
import { loadResolversFor, testPolicy } from './test.ts';

const cannot = (decisionId: string, why: string) =>
  refusal('DECISION_NOT_REPRODUCIBLE', `the decision ${decisionId} ${why}`);

/** Adds a recorded decision to a file of fixtures, once the fixture is seen to give the same verdict under the recorded policy. */
export async function saveFixture(
  tenant: Tenant,
  decisionId: string,
  file: string,
  name = decisionId,
): Promise<object> {
  // Newest first, because the decision in question is usually recent.
  const { value: record } = await readRecords(tenant, { types: DECISIONS, decisionId, backwards: true }).next();
  if (!record) throw await noDecision(tenant, `the decision ${decisionId} is not in the log`);
  const stored = await tenant.row('policies', record.policyDigest);
  if (record.erased) throw cannot(decisionId, 'has had its data erased');
  if (!isDecided(record) || !stored) throw cannot(decisionId, 'was refused before any policy was asked');
  if (record.abridged) throw cannot(decisionId, `was too large to record whole, in ${record.abridged.join(' and ')}`);

  const verdict = recordedVerdict(record);
  const { links } = (await tenant.authority(record.grant)).chain;
  const fixture = plain({
    name,
    tool: record.tool,
    args: record.args,
    derived: record.items.map(({ facts: _, history: __, ...derived }) => derived),
    facts: record.items.some(({ facts }) => facts) ? record.items.map(({ facts = {} }) => facts) : undefined,
    facts_not_found: record.factsNotFound,
    history: record.items.some(({ history }) => history)
      ? record.items.map(({ history = [] }) => Object.fromEntries(history.map(({ of, value }) => [of, value])))
      : undefined,
    hints: record.hints,
    claims: record.claims,
    seen: record.seen,
    confined: record.confined,
    time: record.decidedAt,
    actor: record.actor,
    actor_version: record.agentVersion,
    purpose: record.purpose,
    // Without its times and logins, which are about one moment and say nothing of a policy.
    grant: links.map(({ statement: { principal, actor, resources, aars_actions, purposes, limits, ...rest } }) => ({
      ...{ principal, actor, resources, aars_actions, purposes, limits },
      approval: rest.approval,
      inspection: record.inspection && rest.inspection,
    })),
    expect: outcomeOf(verdict),
    code: verdict.reasonCodes[0],
  });

  const { fixtures } = conform(objectSource({ fixtures: [fixture] }, name), fixturesDocument, 'ARGUMENTS_INVALID');
  const placed = fixtures.map((each) => ({ ...each, place: file, folder: dirname(resolve(file)) }));
  await loadResolversFor(placed, tenant.config);
  const problem = testPolicy(policyOfText(stored.text), placed, tenant.config, 0).fixtures[0]?.problem;
  if (problem) throw cannot(decisionId, `rests on something that a fixture does not hold: ${problem}`);
  append(file, fixture);
  return fixture;
}

/** A fixture can hold no number that a double would change, so such a number keeps its digits as text. */
const plain = (value: object) =>
  JSON.parse(JSON.stringify(value, (_, member) => (isOversizeNumber(member) ? String(member) : member)));

/** The file keeps its comments. */
function append(file: string, fixture: { name: string }): void {
  const exists = existsSync(file);
  if (exists && readFixtures([file]).some(({ name }) => name === fixture.name))
    throw refusal('ARGUMENTS_INVALID', `${file} already has a fixture named "${fixture.name}"`);
  try {
    const document = parseDocument(exists ? readText(file) : 'fixtures: []');
    const list = document.get('fixtures');
    for (const node of [document.contents, list]) if (isMap(node) || isSeq(node)) node.flow = false;
    document.addIn(['fixtures'], document.createNode(fixture));
    writeFileSync(file, document.toString());
  } catch (error) {
    throw refusal('ARGUMENTS_INVALID', whyUnreadable(file, error));
  }
}
