import { quickProject } from './project.js';

export const BUYER = 'human:buyer';
export const SELLER = 'human:seller';
export const LEVELS = ['I0', 'I1', 'I2', 'I3', 'I4', 'I5', 'I6', 'I7'];

export const mailGrant = (fields = {}) => ({
  authority_id: 'buyer',
  principal: BUYER,
  actor: 'agent:mail',
  resources: ['mcp://mail/buyer/**', 'mcp://mail/send', 'mcp://bank/**'],
  aars_actions: ['read', 'communicate', 'transact'],
  delegation: { redelegation: true, max_depth: 2 },
  inspection: { ceiling: 'I7' },
  expires_at: '2999-01-01T00:00:00Z',
  ...fields,
});

export const sellersGrant = (fields) =>
  mailGrant({ authority_id: 'seller', principal: SELLER, resources: ['mcp://mail/seller/**'], ...fields });

/** A project with the services `mail`, `bank` and `weather`, opened, in which `agent:mail` holds the grant `buyer`. */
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
  const site = quickProject({
    'procura.yaml': { explain: true, policy: { default: 'allow', rules }, services, ...config },
  });
  const procura = await site.open(host);
  await procura.grants.issue(mailGrant(grant));
  /** The calls that reached a tool. */
  const effects = [];
  const call = (tool, args = {}, options = {}) =>
    procura.guard(tool, (given, { receipt }) => void effects.push({ tool, args: given, receipt }))(args, {
      grant: 'buyer',
      ...options,
    });
  const inspect = (level, { grant: id = 'buyer', ...options } = {}) =>
    procura.inspect(id, { service: 'mail', level, ...options });
  return { site, procura, effects, call, inspect };
}
