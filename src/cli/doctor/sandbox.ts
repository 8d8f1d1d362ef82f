/** Runs a probe in a sandbox with the mounts of `procura run`. No port is forwarded and no host is allowed, so nothing asks. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { removeFolders } from '../../gateways/agent/sandbox/folders.ts';
import type { Mounts } from '../../gateways/agent/sandbox/mounts.ts';
import { profileOf } from '../../gateways/agent/sandbox/profile.ts';
import { requireSandbox, unavailable } from '../../gateways/agent/sandbox/requirements.ts';
import { startSandbox } from '../../gateways/agent/sandbox/start.ts';
import { isFolder } from '../../resolve/paths.ts';
import { DIST } from '../../util/package.ts';
import { type Check, failed, passed, skipped } from './check.ts';
import type { Reached, Targets } from './probe.ts';
import { named, secretFiles, type Terms } from './secrets.ts';

const GUARD = 'sandbox';
const END_WITHIN_MS = 60_000;

const filesIn = (folder: string): string[] =>
  isFolder(folder)
    ? readdirSync(folder, { withFileTypes: true }).flatMap((entry) => (entry.isFile() ? join(folder, entry.name) : []))
    : [];

export async function trySandbox(terms: Terms): Promise<Check[]> {
  requireSandbox();
  const { mounts } = profileOf({ ...terms, program: process.execPath });
  return probe(terms, mounts);
}

export async function probe(terms: Terms, mounts: Mounts): Promise<Check[]> {
  const { config, places } = terms;
  const [secrets, keys, store] = [secretFiles(terms, terms.site), filesIn(config.keys), filesIn(config.state)];
  const own = [config.file?.path, config.policy].filter((path) => typeof path === 'string');
  const name = `.procura-doctor-${randomUUID()}`;
  const outside = [...new Set([places.home, dirname(places.root)])]
    .map((folder) => join(folder, name))
    .filter((path) => !places.isInside(path, 'write'));
  let isConnected = false;
  const listener = createServer((socket) => {
    isConnected = true;
    socket.destroy();
  });
  try {
    await once(listener.listen(0, '127.0.0.1'), 'listening');
    const { port } = listener.address() as AddressInfo;
    const read = [...secrets, ...keys, ...store, ...own];
    const reached = await runProbe({ read, change: own, create: outside, port }, mounts, places.root);
    if (!own.every((path) => reached.read.includes(path)))
      return [failed(GUARD, 'The probe could not read even the policy, so what it cannot reach proves nothing.')];

    const closed = (what: string, verb: string, paths: readonly string[], open: readonly string[]): Check => {
      const found = new Set(open);
      const leaks = paths.filter((path) => found.has(path));
      if (leaks.length > 0) return failed(GUARD, `${what} can be ${verb}: ${named(leaks, terms)}.`);
      return passed(GUARD, `${what} cannot be ${verb}.`);
    };
    return [
      secrets.length > 0
        ? closed(`The project's secret files (${secrets.length})`, 'read', secrets, reached.read)
        : skipped(GUARD, 'The project has no secret file to hide.'),
      closed("Procura's keys and store", 'read', [...keys, ...store], reached.read),
      closed('The policy and the configuration', 'written', own, reached.change),
      closed('Files outside the project', 'written', outside, outside.filter(existsSync)),
      isConnected
        ? failed(GUARD, 'A listener on this machine is reached without a decision.')
        : passed(GUARD, 'A listener on this machine is not reached directly.'),
    ];
  } finally {
    listener.close();
    for (const path of outside.filter(existsSync)) rmSync(path);
    removeFolders(true);
  }
}

async function runProbe(targets: Targets, mounts: Mounts, cwd: string): Promise<Reached> {
  const {
    process: child,
    ended,
    kill,
  } = startSandbox({
    words: [process.execPath, join(DIST, 'cli', 'doctor', 'probe.js')],
    cwd,
    env: { PATH: process.env.PATH ?? '' },
    mounts,
    ports: [],
    stdio: ['pipe', 'pipe', 'pipe'],
    mayConnect: () => false,
  });
  child.stdin?.on('error', () => {}).end(JSON.stringify(targets));
  const timer = setTimeout(kill, END_WITHIN_MS);
  const [code, out, err] = await Promise.all([
    ended,
    text(child.stdout as Readable),
    text(child.stderr as Readable),
  ]).finally(() => clearTimeout(timer));
  if (code !== 0) throw unavailable(err.trim() || `the probe ended with ${code}`, 'Mend that, and try again.');
  return JSON.parse(out);
}
