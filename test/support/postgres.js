import { execFile, execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import pg from 'pg';

const DEBIAN = '/usr/lib/postgresql';
const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => b - a) : [];
const folders = [
  ...versions.map((version) => join(DEBIAN, version, 'bin')),
  ...(process.env.PATH ?? '').split(delimiter),
];
const BIN = folders.find((folder) => existsSync(join(folder, 'initdb')));

export const hasPostgres = BIN !== undefined;

/** The path of one of PostgreSQL's programs. */
export const program = (name) => join(BIN, name);

/** PostgreSQL refuses to run as root. */
function owner() {
  if (process.getuid?.() !== 0) return {};
  const id = (flag) => Number(execFileSync('id', [flag, 'postgres']));
  return { uid: id('-u'), gid: id('-g') };
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Runs one statement on a connection of its own. */
export async function sql(url, text, values) {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** Makes an empty database in the cluster at `url`, and returns its URL. */
export function createDatabase(url) {
  const name = `test_${randomUUID().replaceAll('-', '')}`;
  const create = `CREATE DATABASE ${name} STRATEGY FILE_COPY`;
  execFileSync(program('psql'), ['--no-psqlrc', '--quiet', '--command', create, url]);
  return url.replace(/[^/]*$/, name);
}

/** Starts a throwaway cluster on loopback, or a standby of `primary`. It is durable unless `settings` say otherwise. */
export async function startCluster(settings = {}, { primary, parent = tmpdir() } = {}) {
  const folder = mkdtempSync(join(parent, 'procura-postgres-'));
  const options = { ...owner(), cwd: folder };
  if (options.uid !== undefined) chownSync(folder, options.uid, options.gid);
  const data = join(folder, 'data');
  const init = ['--no-sync', '--auth=trust', '--username=procura', '--encoding=UTF8', '--locale=C', data];
  const copy = [
    '--no-sync',
    '--checkpoint=fast',
    '--write-recovery-conf',
    `--dbname=${primary?.url}`,
    `--pgdata=${data}`,
  ];
  await promisify(execFile)(program(primary ? 'pg_basebackup' : 'initdb'), primary ? copy : init, options);
  const port = await freePort();
  const url = `postgres://procura@127.0.0.1:${port}/postgres`;
  const all = { port, listen_addresses: '127.0.0.1', unix_socket_directories: '', max_connections: 200, ...settings };
  const flags = Object.entries(all).flatMap(([key, value]) => ['-c', `${key}=${value}`]);
  let server;

  const isRunning = () => server !== undefined && server.exitCode === null && server.signalCode === null;
  const start = async () => {
    for (let tries = 0; ; tries++) {
      if (!isRunning()) server = spawn(program('postgres'), ['-D', data, ...flags], { ...options, stdio: 'ignore' });
      try {
        return await sql(url, 'SELECT');
      } catch (error) {
        if (tries > 600) throw error;
        await sleep(50);
      }
    }
  };
  /** An immediate shutdown: no checkpoint and no goodbye, so the next start recovers from the write-ahead log. */
  const crash = async () => {
    if (!isRunning()) return;
    server.kill('SIGQUIT');
    await once(server, 'exit');
  };
  const abandon = () => server.kill('SIGQUIT');
  process.once('exit', abandon);
  await start();
  return {
    url,
    port,
    start,
    crash,
    // A query that waited for the promotion would hold up the replay which that needs.
    async promote() {
      await sql(url, 'SELECT pg_promote(wait => false)');
      while ((await sql(url, 'SELECT WHERE pg_is_in_recovery()')).length > 0) await sleep(20);
    },
    createDatabase: async () => createDatabase(url),
    async stop() {
      await crash();
      process.off('exit', abandon);
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
