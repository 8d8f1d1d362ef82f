import { expect, test } from 'vitest';
import { check } from '../../src/analysis/check/check.ts';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { ASK, codeOf, guarded } from '../support/guarded.js';
import { rootGrant } from '../support/project.js';

const people = {
  'human:ada': { email: 'ada@example.com', groups: ['finance', 'board'] },
  'human:ben': { groups: 'finance' },
  'human:owner': { groups: 'board' },
};

test('a group stands for its people in a rule and in a grant, and each of them counts once', async () => {
  const rules = [{ ...ASK, approval: { approvers: ['group:finance', 'group:board', 'ada@example.com'], quorum: 2 } }];
  const grant = { limits: { approvers: ['group:board'] } };
  const { procura, pay, call } = await guarded({ rules, grant, config: { people } });
  const approve = ({ approvalId }, by) => procura.approvals.approve(approvalId, { by });
  const asked = await pay();
  for (const by of ['human:eve', 'group:finance', 'human:group:board', 'finance', undefined])
    expect(await codeOf(approve(asked, by))).toBe('APPROVER_NOT_ALLOWED');
  for (const by of ['human:ada', 'ada', 'human:ada@example.com'])
    expect((await approve(asked, by)).status).toBe('pending');
  expect((await approve(asked, 'human:ben')).status).toBe('pending');
  expect((await approve(asked, 'human:owner')).status).toBe('approved');

  const endings = { board: { status: 'approved' }, finance: { reasonCodes: ['APPROVER_NOT_ALLOWED'] } };
  for (const [group, ends] of Object.entries(endings)) {
    const terms = { authority_id: group, approval: { type: 'principal' }, limits: { approvers: [`group:${group}`] } };
    await procura.grants.issue(rootGrant(terms));
    const own = await call('look', {}, { grant: group });
    expect(await codeOf(approve(own, 'human:ada'))).toBe('APPROVER_NOT_ALLOWED');
    expect(await approve(own, 'human:owner').catch((error) => error)).toMatchObject(ends);
  }
});

test('mistakes in people and groups are named', () => {
  const problems = [
    [{ people: { a: { slack: 'U1' }, b: { slack: 'U1' } } }, 'is the same person as a'],
    [{ people: { 'human:Ada': {}, ada: {} } }, 'is the same person as human:Ada'],
    [{ people: { 'os:root': {} } }, 'is not a person'],
    [{ people: { a: { email: 'a@x.example, b@x.example' } } }, 'must be one mail address'],
    [{ people: { a: { slack: '@ada' } } }, 'must be a member ID'],
    [{ slack: { token: 't', signing_secret: 's' } }, 'needs signing_secret and team together'],
    [{ mail: { url: 'smtp://u:p@x.example', from: 'a@x.example' } }, 'without a password'],
  ];
  for (const [config, problem] of problems) expect(() => loadConfig(config)).toThrow(problem);

  const findings = (approval) => {
    const services = { bank: { tools: { pay: { verbs: ['read'] } } } };
    const config = loadConfig({ people, services, policy: { default: 'allow', rules: [{ ...ASK, approval }] } });
    return check({ config, live: new Map(), grants: [] })
      .map(({ message }) => message)
      .join();
  };
  expect(findings({ approvers: 'group:finanse' })).toContain('Did you mean "finance"?');
  expect(findings({ approvers: ['group:finance', 'ada'], quorum: 3 })).toContain('its list has only 2');
  expect(findings({ approvers: ['group:finance', 'group:board'], quorum: 3 })).toBe('');
});
