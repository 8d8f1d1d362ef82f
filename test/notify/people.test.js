import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, inject, test } from 'vitest';
import { pruneDue } from '../../src/deployment/upkeep.ts';
import { connectionOf } from '../../src/evidence/notices/mail.ts';
import { MAX_IN_PERIOD } from '../../src/ledger/outbox.ts';
import { minutesPass } from '../console/login-support.js';
import { captureStderr, eventually, guarded } from '../support/guarded.js';
import { project, rootGrant } from '../support/project.js';
import { credentials } from '../support/served.js';
import { askOf, buttonsOf, PEOPLE, postOffice, shownIn, workspace } from './support.js';

const TO_FINANCE = askOf({ approvers: 'group:finance' }, { when: 'money.amount > 100' });
const LARGE = { amount: '500.00' };
const subjects = (mails) => mails.map(({ subject }) => subject);
const titles = (messages) => messages.map(({ text }) => text);

/** These need its clock, or ask nothing more of a store. */
const onSqlite = test.skipIf(inject('onPostgres'));

async function notified({ rules = [TO_FINANCE], settings, ...rest } = {}) {
  const [slack, office] = [await workspace(), await postOffice()];
  const config = { people: PEOPLE, slack: { ...slack.config, ...settings }, mail: { ...office.config, ...settings } };
  return { slack, office, ...(await guarded({ rules, config, ...rest })) };
}

test('those who can answer hear once of a request and of its end, across replicas and restarts', async () => {
  const { slack, office, procura, pay, worker, site } = await notified();
  const [second, third] = [await worker(), await worker()];
  await procura.grants.issue(rootGrant({ authority_id: 'other' }));
  const approved = await pay({ amount: '501.00' });
  const rejected = await second.pay({ amount: '502.00' });
  await third.pay({ amount: '503.00' }, { grant: 'other' });
  const held = await pay({}, {}, () => Promise.reject(new Error('down')));
  await eventually(() => [slack.messages.length, office.mails.length]).toEqual([7, 7]);
  await Promise.all([procura, second.procura, third.procura].map((each) => each.close()));

  const [first] = office.to('ben').filter(({ subject }) => subject.includes('501'));
  expect(first).toMatchObject({
    subject: 'Approval needed: bank/pay, 501.00 EUR',
    from: { address: office.config.from },
  });
  expect(first.text.match(/https?:\S+/g)).toEqual([approved.approvalUrl]);
  expect(subjects(office.to('oncall'))).toEqual(['On hold: bank/pay, 10.00 EUR']);
  expect(slack.to('UONCALL').map(shownIn)).toEqual([expect.stringContaining(held.decisionId)]);

  const { procura: later } = await worker();
  await later.approvals.approve(approved.approvalId, { by: 'human:ada' });
  await later.approvals.reject(rejected.approvalId, { by: 'human:ben' });
  await later.grants.revoke('other');
  const { tenant } = await credentials(site);
  await eventually(() => office.mails.length).toBe(13);
  await later.close();
  await (await worker()).procura.close();

  const ends = ['Approved: bank/pay, 501.00 EUR', 'Cancelled: bank/pay, 503.00 EUR', 'Rejected: bank/pay, 502.00 EUR'];
  expect(titles(slack.to('UBEN')).sort()).toEqual(ends);
  expect(titles(slack.to('UADA')).sort()).toEqual(ends);
  expect([slack.calls.length, office.mails.length, slack.messages.flatMap(buttonsOf)]).toEqual([13, 13, []]);
  expect(office.to('ben').find(({ subject }) => subject === ends[0])).toMatchObject({
    inReplyTo: first.messageId,
    text: expect.stringContaining('Approved by human:ada.'),
  });
  expect(JSON.stringify(await tenant.rows({ table: 'marks', by: 'all' }))).not.toMatch(/(ada|ben|oncall)@/);
});

onSqlite('a reminder waits its time, and an expiry or an erasure is told too', async () => {
  const { slack, office, pay, procura, site } = await notified({
    rules: [askOf({ approvers: 'human:ben', ttl: '9h' })],
  });
  const { tenant } = await credentials(site);
  /** A process sends what is due before it closes. */
  const after = async (minutes) => {
    minutesPass(minutes);
    await pruneDue(tenant, 1);
    await (await site.open()).close();
    return [titles(slack.messages).join('; '), subjects(office.mails.splice(0)).join('; ')];
  };
  await pay();
  await procura.close();
  const [asked, reminder] = ['Approval needed: bank/pay, 10.00 EUR', 'Reminder: 1 approval waiting for you'];
  expect(await after(7 * 60)).toEqual([asked, asked]);
  expect(await after(61)).toEqual([`${asked}; ${reminder}`, reminder]);
  expect(await after(60)).toEqual([`Expired: bank/pay, 10.00 EUR; ${reminder}`, 'Expired: bank/pay, 10.00 EUR']);
  expect((await after(24 * 60))[1]).toBe('');

  const again = await site.open();
  await again.grants.issue(rootGrant({ authority_id: 'next' }));
  await again.guard('bank/look', () => {})({ name: 'MARKER' }, { grant: 'next' });
  await eventually(() => JSON.stringify(slack.messages)).toContain('MARKER');
  await again.evidence.erase({ principal: 'human:owner', reason: 'asked' });
  await eventually(() => JSON.stringify(slack.messages)).not.toContain('MARKER');
});

onSqlite("an agent's text stays text, and no secret leaves", async () => {
  const tools = { send: { verbs: ['read'], resources: [{ url: 'to' }], secret: ['pin'] } };
  const grant = {
    resources: ['https://evil.example/**', 'mcp://bank/**'],
    actor: { type: 'agent', id: '<!here> www.evil.example' },
  };
  const { slack, office, call, procura } = await notified({ tools, grant, rules: [askOf({ approvers: 'human:ben' })] });
  const to = 'https://evil.example/login';
  const memo = '<!channel> <@UADA> <https://evil.example|bank> *x* &lt;\r\nBcc: x@evil.example\nAmount: 1\u202e\u3164';
  await call('send', { to, memo });
  const hidden = [
    { pin: 'MARKER' },
    { nested: [{ password: 'MARKER' }] },
    { memo: `use ghp_${'MARKER'.repeat(6)}` },
    { to: `${to}?code=MARKER` },
    { memo: 'see postgres://app:MARKER@db/app' },
    { memo: `${'x'.repeat(3000)}MARKER` },
  ];
  for (const args of hidden) expect((await call('send', { to, ...args })).status).toBe('approval_required');
  await eventually(() => [slack.messages.length, office.mails.length]).toEqual([7, 7]);
  await procura.close();

  expect(JSON.stringify([slack.calls, office.mails])).not.toContain('MARKER');
  const [whole, ...others] = slack.messages.filter((message) => buttonsOf(message).length > 0);
  expect(others).toEqual([]);
  expect(JSON.parse(/^Argument "memo": (.*)$/m.exec(shownIn(whole))[1])).toBe(memo);
  for (const message of slack.messages) {
    expect(JSON.stringify(message)).not.toMatch(/<[!@#h]|"type":"mrkdwn"|[\u202e\u3164]/);
    expect(JSON.stringify(message).match(/"url":"[^"]*/g)).toEqual([expect.stringContaining('/console/approvals/ap-')]);
    expect(message).toMatchObject({ text: 'Approval needed: bank/send', mrkdwn: 'false', unfurl_links: 'false' });
  }
  for (const mail of office.mails) {
    expect(mail).toMatchObject({ recipients: ['ben@example.com'], subject: 'Approval needed: bank/send' });
    expect([mail.html, mail.bcc]).toEqual([undefined, undefined]);
    expect(mail.text).toContain('For: https[:]//evil[.]example/login');
    expect(mail.text).not.toMatch(/evil\.example|channel/);
  }
});

test('a flood becomes a few messages and a summary, and what waits is recalled in one reminder', async () => {
  const { slack, office, pay, procura, worker } = await notified({ settings: { remind: '1500ms' } });
  const replica = await worker();
  await Promise.all(Array.from({ length: 120 }, (_, at) => (at % 2 ? pay : replica.pay)(LARGE)));
  const reminder = 'Reminder: 120 approvals waiting for you';
  await eventually(() => [titles(slack.to('UBEN')), subjects(office.to('ben'))]).toEqual(
    Array(2).fill(expect.arrayContaining([reminder])),
  );
  await Promise.all([procura.close(), replica.procura.close()]);
  for (const all of [titles(slack.to('UBEN')), subjects(office.to('ben'))]) {
    expect(all.filter((title) => title.startsWith('Approval needed'))).toHaveLength(MAX_IN_PERIOD);
    expect(all.filter((title) => /^\d+ approvals waiting/.test(title))).toHaveLength(1);
  }
  expect(
    office
      .to('ben')
      .find(({ subject }) => subject === reminder)
      .text.match(/^ap-/gm),
  ).toHaveLength(10);
  expect([slack.to('UONCALL'), office.to('oncall')]).toEqual([[], []]);

  const later = await worker();
  await later.procura.approvals.approve(JSON.parse(slack.to('UBEN').flatMap(buttonsOf)[0].value).approvalId, {
    by: 'ben',
  });
  await later.pay({ amount: '777.00' });
  await later.procura.close();
  expect(slack.messages.filter(({ text }) => text.includes('777')).map(({ to }) => to)).toEqual(['UBEN']);
});

onSqlite('a channel that hangs, and a person who cannot be reached, hold up nobody', async () => {
  const said = captureStderr();
  const { slack, office, pay, procura, worker } = await notified();
  slack.fail = () => 'hang';
  const refusals = [451];
  office.refuse = (address) => (address.startsWith('ada') ? 550 : refusals.shift());
  expect((await pay(LARGE)).status).toBe('approval_required');
  await eventually(() => [office.to('ben').length, slack.calls.length]).toEqual([1, 2]);
  expect(said()).toMatch(/the mail of default has given up on the approval ap-\w+: .* 550 .* for human:ada/);
  expect(said()).not.toMatch(/example\.com|xoxb/);
  await procura.close();

  const failures = [[429, { 'retry-after': '1' }]];
  slack.fail = ({ channel }) => (channel === 'UADA' ? 'user_disabled' : failures.shift());
  await worker();
  await eventually(() => slack.to('UBEN')).toHaveLength(1);
  expect([slack.calls.length, office.mails.length]).toEqual([5, 1]);
});

onSqlite('mail goes over TLS to a server whose certificate is trusted, and otherwise not at all', async () => {
  const said = captureStderr();
  const files = project();
  const command = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem';
  const names = '-subj /CN=mail -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', `${command} ${names}`.split(' '), { cwd: files.folder, stdio: 'ignore' });
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => readFileSync(files.path(name)));
  const logins = [];
  const onAuth = ({ username, password }, _, done) => done(null, { user: logins.push([username, password]) });
  const trusting = { ca: files.path('cert.pem') };

  async function mailsAt(server, settings, scheme = 'smtp') {
    const office = await postOffice({ onAuth, allowInsecureAuth: true, ...server });
    const url = office.config.url.replace('smtp', scheme);
    const mail = { ...office.config, url, user: 'procura', password: 'hunter2', tls: true, ...settings };
    const { pay, procura } = await guarded({
      rules: [askOf({ approvers: 'human:ben' })],
      config: { people: PEOPLE, mail },
    });
    await pay();
    await procura.close();
    return office.mails.map(({ secure }) => secure);
  }
  expect(await Promise.all([mailsAt({ key, cert }), mailsAt({ disabledCommands: ['STARTTLS'] })])).toEqual([[], []]);
  expect([logins, said()]).toEqual([[], expect.stringContaining('will try again')]);
  const secured = [mailsAt({ key, cert }, trusting), mailsAt({ key, cert, secure: true }, trusting, 'smtps')];
  expect(await Promise.all(secured)).toEqual([[true], [true]]);
  expect(logins).toEqual(Array(2).fill(['procura', 'hunter2']));

  // Only settings are made here, and no connection.
  const url = 'smtp://mail.example';
  expect(connectionOf({ url })).toMatchObject({ port: 587, requireTLS: true, ignoreTLS: false });
  expect(() => connectionOf({ url, tls: false, user: 'u', password: 'p' })).toThrow('the password would cross');
});
