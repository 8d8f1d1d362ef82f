/** A served project, and a stand-in for the page that speaks the console's contract over real HTTP. */
import { readFileSync } from 'node:fs';
import { onTestFinished, vi } from 'vitest';
import { parse, stringify } from 'yaml';
import { issueLink } from '../../src/server/identity/admin.ts';
import { answerOf, on, SERVICES } from '../identity/support.js';
import { quickProject, records, rootGrant } from '../support/project.js';
import { credentials, serve } from '../support/served.js';

/** Passkeys need a name. */
const named = ({ url }) => url.replace('127.0.0.1', 'localhost');

/** Starts one more server of a project, which believes that people reach it at `url`. */
export function replicaAs(site, url) {
  site.write('procura.yaml', stringify({ ...parse(readFileSync(site.path('procura.yaml'), 'utf8')), serve: { url } }));
  return serve(site).then(named);
}

export class Browser {
  cookies = new Map();
  token;

  constructor(origin) {
    this.origin = origin;
  }

  /** One request, with the cookies of that host. It follows no redirect. */
  async fetch(path, { headers, ...options } = {}) {
    const url = new URL(path, this.origin);
    const jar = this.cookies.get(url.hostname) ?? new Map();
    this.cookies.set(url.hostname, jar);
    const cookie = Array.from(jar, (pair) => pair.join('=')).join('; ');
    const response = await fetch(url, { redirect: 'manual', headers: { cookie, ...headers }, ...options });
    for (const line of response.headers.getSetCookie()) {
      const [, name, value] = /^([^=]+)=([^;]*)/.exec(line);
      if (value) jar.set(name, value);
      else jar.delete(name);
    }
    return response;
  }

  send(path, body, headers) {
    return answerOf(
      this.fetch(path.startsWith('/') ? path : `/console/api/${path}`, {
        headers: { ...(this.token && { 'procura-session': this.token }), ...headers },
        ...(body && { method: 'POST', body: JSON.stringify(body) }),
      }),
    );
  }

  async redeem(secret) {
    const answer = await this.send('login', { secret });
    this.token = answer.body.token ?? this.token;
    return answer;
  }

  async session(headers) {
    return (await this.send('session', undefined, headers)).body;
  }

  /** The same cookies and token, at another replica or in other hands. */
  copy(origin = this.origin) {
    const cookies = new Map(Array.from(this.cookies, ([host, jar]) => [host, new Map(jar)]));
    return Object.assign(new Browser(origin), { cookies, token: this.token });
  }
}

/** Every payment needs an approval on these terms. `paid` has what reached the tool. */
export async function consoleFor({
  approval = {},
  rules = [{ name: 'payments', tools: ['bank/pay'], effect: 'approval_required', approval }],
  store = 'SQLite',
  config,
  files,
  grant,
} = {}) {
  const site = quickProject({
    'procura.yaml': {
      ...{ version: 1, tenant: 'acme', policy: 'policy.yaml', services: SERVICES },
      ...on(store),
      ...config,
    },
    'policy.yaml': { default: 'allow', rules },
    ...files,
  });
  const procura = await site.open();
  await procura.grants.issue(rootGrant(grant));
  const admin = await credentials(site);
  const origin = named(await serve(site));
  const paid = [];
  const pay = procura.guard('bank/pay', (args) => paid.push(args));
  const call = (args = { invoice: 'i-1' }) => pay(args, { grant: 'root' });
  return {
    ...{ site, procura, admin, origin, paid, call },
    ask: async (args) => procura.approvals.show((await call(args)).approvalId),
    recorded: async (type) => (await records(procura)).filter((each) => each.type === type),
    async logIn(id, roles, tenant = admin.tenant) {
      const browser = new Browser(origin);
      await browser.redeem((await issueLink(tenant, id, roles)).secret);
      return browser;
    },
  };
}

export const approve = (browser, { approvalId, digest }, more) =>
  browser.send(`/v1/approvals/${approvalId}/approve`, { digest, ...more });

/** An approval's state, or why the answer was refused. */
export const endOf = ({ status, body }) => body.reasonCodes?.[0] ?? (status === 200 ? (body.status ?? 200) : status);

/** Puts this process's clock forward, which is SQLite's too. */
export function minutesPass(minutes) {
  const nowMs = Date.now();
  vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true, now: nowMs + minutes * 60_000 });
  onTestFinished(() => vi.useRealTimers());
}
