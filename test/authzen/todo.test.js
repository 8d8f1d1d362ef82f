import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { project, ROOT, records } from '../support/project.js';
import { asking, bearer, servedBank, WORKER } from './support.js';

const VECTORS = join(process.env.PROCURA_VECTORS ?? '', 'authzen/todo-decisions.json');
const read = (name) => readFileSync(join(ROOT, 'examples/authzen', name), 'utf8');
const example = () => project({ 'procura.yaml': read('procura.yaml'), 'policy.yaml': read('policy.yaml') });

test("the example's README gets the answers that it promises", async () => {
  const site = example();
  await (await site.open()).grants.issue(join(ROOT, 'examples/authzen/grants/editor.yaml'));
  const { ask } = await asking(site);
  const question = JSON.parse(/-d '(.*?)'/s.exec(read('README.md'))[1]);
  const decisionWith = async (properties) => {
    const resource = { ...question.resource, properties: { ...question.resource.properties, ...properties } };
    return (await ask({ ...question, resource })).body.decision;
  };
  expect(await decisionWith({})).toBe(true);
  expect(await decisionWith({ ownerID: 'admin@example.com' })).toBe(false);
  expect(await decisionWith({ locked: true })).toBe(false);
});

/** The role of each of the five users, in the order of their ids, and how the id of their todos' owner starts. */
const USERS = [
  ['admin', 'rick'],
  ['editor', 'morty'],
  ['editor', 'summer'],
  ['viewer', 'beth'],
  ['viewer', 'jerry'],
];

test.skipIf(!process.env.PROCURA_VECTORS)(
  "the example gives every decision of the working group's todo cases",
  async () => {
    const { evaluation, evaluations } = JSON.parse(readFileSync(VECTORS, 'utf8'));
    const subjects = [...new Set(evaluation.map(({ request }) => request.subject.id))].sort();
    const owners = evaluation.map(({ request: { resource } }) => resource.properties?.ownerID ?? resource.id);
    expect(subjects).toHaveLength(USERS.length);

    const site = example();
    const { grants } = await site.open();
    for (const [index, [role, name]] of USERS.entries()) {
      const owner = owners.find((id) => id.startsWith(`${name}@`));
      const grant = parse(read(`grants/${role}.yaml`).replaceAll(`${role}@example.com`, owner));
      await grants.issue({ ...grant, actor: subjects[index] });
    }
    const { ask, askAll } = await asking(site);

    expect([evaluation.length, evaluations.length]).toEqual([40, 3]);
    for (const { request, expected } of evaluation)
      expect({ request, ...(await ask(request)) }).toMatchObject({ status: 200, body: { decision: expected } });
    for (const { request, expected } of evaluations)
      expect((await askAll(request)).body.evaluations.map(({ decision }) => ({ decision }))).toEqual(expected);
  },
);

test("a gateway asks about a route, and rules read an enforcer's word on the subject, but never an agent's", async () => {
  const { procura, ask, admin } = await servedBank({
    tools: { GET: { verbs: ['read'], resources: ['mcp://bank/{+route}'] } },
    grant: { resources: ['mcp://bank/todos/**'] },
    rules: [{ name: 'admins', unless: 'has(claims.role) && claims.role == "admin"', effect: 'deny' }],
  });
  const get = (id, properties, headers) =>
    ask({ subject: { ...WORKER, properties }, action: { name: 'GET' }, resource: { type: 'route', id } }, headers);
  const endOf = async (...question) => (await get(...question)).body.context.reasonCodes?.join() ?? 'allowed';
  expect(await endOf('/todos', { role: 'admin', unread: 1 })).toBe('allowed');
  expect((await records(procura)).at(-1).claims).toEqual({ role: 'admin' });
  expect(await endOf('/todos/{todoId}', { role: 'admin' })).toBe('allowed');
  expect(await endOf('/users', { role: 'admin' })).toBe('RESOURCE_NOT_ALLOWED');
  expect(await endOf('/todos', { role: 'viewer' })).toBe('POLICY_DENIED');
  expect(await endOf('/todos')).toBe('POLICY_DENIED');
  expect(await endOf('/todos', { role: 'admin' }, bearer(await admin.token('root', 'bank')))).toBe('POLICY_DENIED');
  expect((await get('/todos', { role: 'x'.repeat(20_000) })).status).toBe(400);
});
