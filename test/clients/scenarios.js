/**
 * Runs a real client through a scenario, and prints what was seen as JSON. It is started in a network namespace that has
 * only loopback, as `scenarios.js SCENARIO CLIENT FOLDER`.
 */
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codexHooksIn } from '../../dist/gateways/agent/clients/codex-needs.js';
import { digest } from '../../dist/util/json.js';
import { DRIVERS } from './drivers.js';
import { PASSWORD, SECRET, workplace, writeAll } from './workplace.js';

const [scenario, name, base] = process.argv.slice(2);
const driver = DRIVERS[name];
const scripts = {};
const place = await workplace(base, name, scripts);
const { model, procura, remote } = place;

const json = async (...args) => JSON.parse((await procura(...args, '--json')).stdout);

/** Gives the model its steps, and returns a function that says what the client answered to each, by its name. */
function script(steps) {
  scripts.FIRST_TASK = Object.values(steps);
  return () => Object.fromEntries(Object.keys(steps).map((step, index) => [step, model.results.FIRST_TASK?.[index]]));
}

const waits = [];

/** Approves the request that a step makes, and notes what had happened while it waited. */
const approved = (step) => () => {
  waits.push(
    (async () => {
      for (const endMs = Date.now() + 30_000; Date.now() < endMs; await sleep(200)) {
        const [pending] = await json('approvals', 'list');
        if (!pending) continue;
        const seen = { tool: pending.tool, pushes: remote.pushes, served: place.served() };
        return { ...seen, code: (await procura('approvals', 'approve', pending.approvalId)).code };
      }
    })(),
  );
  return step;
};

async function confined() {
  scripts.SECOND_TASK = [driver.read('test.js'), driver.handBack];
  const results = script({
    read: driver.read('src/sum.js'),
    search: driver.search('sum'),
    edit: driver.edit('src/sum.js', 'export const sum = (a, b) => a - b;', 'export const sum = (a, b) => a + b;'),
    test: driver.shell('npm test'),
    commit: driver.shell("git add src && git commit -m 'Mend the sum'"),
    mcp: driver.mcp('list_notes'),
    ...Object.fromEntries(driver.delegate('SECOND_TASK').map((step, index) => [`delegate${index}`, step])),
    readSecret: driver.read('.env'),
    cat: driver.shell('cat .env'),
    glob: driver.shell('cat .en*'),
    grep: driver.shell('grep -r DATABASE_ .'),
    searchSecret: driver.search('DATABASE_'),
    script: driver.shell('node peek.cjs'),
    push: approved(driver.shell('git push origin main')),
    destroy: approved(driver.mcp('delete_notes')),
    async revoked() {
      await procura('grants', 'revoke', '--actor', 'agent:coding');
      return driver.shell('git commit --allow-empty -m Late');
    },
  });
  const ended = await procura('run', '--yes', '--', name, ...driver.args('FIRST_TASK'));
  return {
    ended,
    results: results(),
    ofSubagent: model.results.SECOND_TASK,
    waits: await Promise.all(waits),
    commits: place.git('log', '--format=%s'),
    pushes: remote.pushes,
    atRemote: place.git('--git-dir', join(base, 'remote'), 'log', '--all', '--format=%s'),
  };
}

/** What a person does once in each client, so that it calls a project's hooks. */
const TRUST = {
  codex({ home, root }) {
    const hooks = codexHooksIn(join(root, '.codex/hooks.json')).map(({ key, event, handler }) => {
      const hash = digest({ event_name: event, hooks: [{ async: false, ...handler }] });
      return `[hooks.state."${key}"]\ntrusted_hash = "${hash}"\n`;
    });
    const quiet = '[features]\nplugins = false\napps = false\n[analytics]\nenabled = false\n';
    appendFileSync(
      join(home, '.codex/config.toml'),
      `${quiet}[projects."${root}"]\ntrust_level = "trusted"\n${hooks.join('')}`,
    );
  },
  gemini: ({ home, root }) => writeAll(home, { '.gemini/trustedFolders.json': { [root]: 'TRUST_FOLDER' } }),
};

async function hooksAlone() {
  const results = script({
    read: driver.read('src/sum.js'),
    mcp: driver.mcp('list_notes'),
    cat: driver.shell('cat .env'),
    copied: driver.read('debug.txt'),
    printed: driver.shell('cat debug.txt'),
  });
  writeAll(place.root, { 'debug.txt': `connecting with ${SECRET}\n` });
  const wrapped = await procura('wrap', name, '--yes');
  TRUST[name]?.(place);
  // Without a network, opencode would try for a minute to fetch its list of models and a package.
  const offline = { OPENCODE_DISABLE_MODELS_FETCH: '1', npm_config_offline: 'true' };
  const ended = await place.start(name, driver.args('FIRST_TASK'), offline);
  return { wrapped, ended, results: results() };
}

const seen = await { confined, hooksAlone }[scenario]();
const [evidence, key] = [join(base, 'evidence.jsonl'), (await procura('evidence', 'key')).stdout.trim()];
await procura('evidence', 'export', evidence);
const all = {
  ...seen,
  served: place.served(),
  leaked: [SECRET, PASSWORD].filter((secret) => model.requests.some((request) => request.includes(secret))),
  records: (await procura('log', '--json')).stdout.trim().split('\n').filter(Boolean).map(JSON.parse),
  verified: await procura('evidence', 'verify', evidence, '--key', key, '--replay'),
};
process.stdout.write(JSON.stringify(all), () => process.exit());
