import { expect, test } from 'vitest';
import { guarded } from '../support/guarded.js';
import { rootGrant } from '../support/project.js';

const ARGS = { element: 'Submit button', ref: 'e7', pin: '1234' };

async function approved() {
  const tools = { click: { verbs: ['read'], secret: ['pin'] } };
  const made = await guarded({ tools, rules: [{ name: 'ask', effect: 'approval_required' }] });
  const click = (args, options) => made.call('click', { ...ARGS, ...args }, options);
  const { approvalId } = await click();
  expect((await click({ ref: 'e9' })).message).not.toContain('differs');
  await made.procura.approvals.approve(approvalId);
  return { ...made, click, approvalId };
}

test('an agent that rewords an approved call is told which arguments differ, by any worker', async () => {
  const { click, worker, approvalId, effects } = await approved();
  const { message } = await (await worker()).call('click', { ref: 'e7', pin: '1234', element: 'Submit', wait: 1 });
  expect(message).toContain(
    `Your request ${approvalId} is approved, but this call differs from it in "element", "wait".`,
  );
  expect(message).not.toContain('Submit');
  expect([(await click()).status, effects]).toEqual(['done', [ARGS]]);
  expect((await click({ element: 'Send' })).message).not.toContain('differs');
});

test("it learns nothing of a secret, or of another tool's, grant's or context's request", async () => {
  const { click, call, procura } = await approved();
  await procura.grants.issue(rootGrant({ authority_id: 'other' }));
  const outcomes = await Promise.all([
    click({ pin: '0000' }),
    click({ ref: 'e8' }, { grant: 'other' }),
    click({ ref: 'e8' }, { context: 'other' }),
    call('look', ARGS),
  ]);
  for (const outcome of outcomes)
    expect(outcome).toMatchObject({ status: 'approval_required', message: expect.not.stringContaining('differs') });
  expect((await click({ pin: '0000', ref: 'e8' })).message).toContain('differs from it in "ref".');
});
