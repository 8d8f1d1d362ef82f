import { project } from './project.js';

export const ALICE = 'human:alice';
export const BOB = 'human:bob';
export const LEVELS = ['I0', 'I1', 'I2', 'I3', 'I4', 'I5', 'I6', 'I7'];

export const mailGrant = (fields = {}) => ({
  authority_id: 'alice',
  principal: ALICE,
  actor: 'agent:mail',
  resources: ['mcp://mail/alice/**', 'mcp://mail/send', 'mcp://bank/**'],
  aars_actions: ['read', 'communicate', 'transact'],
  delegation: { redelegation: true, max_depth: 2 },
  inspection: { ceiling: 'I7' },
  expires_at: '2999-01-01T00:00:00Z',
  ...fields,
});

export const bobsGrant = (fields) =>
  mailGrant({ authority_id: 'bob', principal: BOB, resources: ['mcp://mail/bob/**'], ...fields });

/** A project with the services `mail`, `bank` and `weather`, opened, in which `agent:mail` holds the grant `alice`. */
export async function inspected({ grant, mail, rules = [], config, host } = {}) {
  const tools = {
    read: { verbs: ['read'], resources: ['mcp://mail/{box}/{folder}'], labels: ['private'] },
    send: { verbs: ['communicate'], secret: ['token'] },
    purge: { verbs: ['delete'] },
    ...mail?.tools,
  };
  const services = {
    mail: { ...mail, tools },
    bank: { tools: { pay: { verbs: ['transact'], resources: ['mcp://bank/{payee}'] } } },
    weather: { tools: { today: { verbs: ['read'] } } },
  };
  const site = project({ 'procura.yaml': { explain: true, policy: { default: 'allow', rules }, services, ...config } });
  const procura = await site.open(host);
  await procura.grants.issue(mailGrant(grant));
  /** The calls that reached a tool. */
  const effects = [];
  const call = (tool, args = {}, options = {}) =>
    procura.guard(tool, (given, { receipt }) => void effects.push({ tool, args: given, receipt }))(args, {
      grant: 'alice',
      ...options,
    });
  const inspect = (level, { grant: id = 'alice', ...options } = {}) =>
    procura.inspect(id, { service: 'mail', level, ...options });
  return { site, procura, effects, call, inspect };
}
