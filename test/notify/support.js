import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import PostalMime from 'postal-mime';
import { SMTPServer } from 'smtp-server';
import { onTestFinished } from 'vitest';
import { loopback } from '../support/guarded.js';

export const SECRET = '8f742231b10e8888abcd99yyyzzz85a5';

export const PEOPLE = {
  'human:ada': { email: 'ada@example.com', slack: 'UADA', groups: ['finance', 'board'] },
  'human:ben': { email: 'ben@example.com', slack: 'UBEN', groups: 'finance' },
  'human:oncall': { email: 'oncall@example.com', slack: 'UONCALL', roles: 'operator' },
};

export const askOf = (approval, fields) => ({ name: 'ask', effect: 'approval_required', approval, ...fields });

/** Stands where Slack's Web API would, for Slack's own client. `fail` may give a status with headers, or an error. */
export async function workspace(token = 'xoxb-test') {
  const slack = { calls: [], messages: [], whispers: [], fail: () => undefined };
  const { url } = await loopback(async (response, request) => {
    const call = { ...Object.fromEntries(new URLSearchParams(await text(request))), method: request.url.slice(5) };
    call.blocks = JSON.parse(call.blocks);
    slack.calls.push({ ...call, authorization: request.headers.authorization });
    const failure = request.headers.authorization === `Bearer ${token}` ? slack.fail(call) : 'invalid_auth';
    if (failure === 'hang') return;
    if (Array.isArray(failure)) return void response.writeHead(...failure).end();
    const answer = failure ? { error: failure } : take(call);
    response.setHeader('content-type', 'application/json').end(JSON.stringify({ ok: !answer.error, ...answer }));
  });

  function take({ method, ...call }) {
    if (method === 'chat.postEphemeral') return { message_ts: String(slack.whispers.push(call)) };
    if (method === 'chat.update') {
      const message = slack.messages.find(({ channel, ts }) => channel === call.channel && ts === call.ts);
      return message ? Object.assign(message, call) : { error: 'message_not_found' };
    }
    // A direct message is sent to a member, and can be changed only under the id of its conversation.
    const place = { channel: `D${call.channel}`, ts: `1700000000.${slack.messages.length}` };
    slack.messages.push({ ...call, ...place, to: call.channel });
    return place;
  }

  slack.config = { url: `${url}/api/`, token, signing_secret: SECRET, team: 'TOURS' };
  slack.to = (user) => slack.messages.filter(({ to }) => to === user);
  return slack;
}

export const buttonsOf = ({ blocks }) => blocks.find(({ type }) => type === 'actions')?.elements ?? [];

export const shownIn = ({ blocks }) =>
  blocks.flatMap(({ elements }) => elements.flatMap((each) => each.elements?.map(({ text }) => text) ?? [])).join('\n');

/** The request that Slack makes for a click. */
export function clickOn(button, user, { team = 'TOURS', home = team, secret = SECRET, ageSeconds = 0 } = {}) {
  const payload = {
    type: 'block_actions',
    team: { id: team },
    user: { id: user, team_id: home },
    channel: { id: `D${user}` },
    actions: [button],
  };
  const body = new URLSearchParams({ payload: JSON.stringify(payload) }).toString();
  const timestamp = Math.floor(Date.now() / 1000) - ageSeconds;
  const headers = {
    'content-type': 'application/x-www-form-urlencoded',
    'x-slack-request-timestamp': timestamp,
    'x-slack-signature': `v0=${createHmac('sha256', secret).update(`v0:${timestamp}:${body}`).digest('hex')}`,
  };
  return { method: 'POST', headers, body };
}

/** A real SMTP server on loopback. `refuse` may give the code with which to refuse a recipient. */
export async function postOffice(options = { disabledCommands: ['STARTTLS', 'AUTH'] }) {
  const office = { mails: [], refuse: () => undefined };
  const server = new SMTPServer({
    disableReverseLookup: true,
    closeTimeout: 1,
    onRcptTo({ address }, _, done) {
      const responseCode = office.refuse(address);
      done(responseCode && Object.assign(new Error(`no ${address}`), { responseCode }));
    },
    async onData(stream, { envelope, secure, user }, done) {
      const raw = await text(stream);
      const recipients = envelope.rcptTo.map(({ address }) => address);
      office.mails.push({ ...(await PostalMime.parse(raw)), raw, recipients, secure, user });
      done();
    },
    ...options,
  });
  server.on('error', () => {});
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => new Promise((resolve) => server.close(resolve)));
  office.config = { url: `smtp://127.0.0.1:${server.server.address().port}`, from: 'procura@example.com' };
  office.to = (name) => office.mails.filter(({ recipients }) => recipients.join() === `${name}@example.com`);
  return office;
}
