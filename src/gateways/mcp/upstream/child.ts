import { spawn as spawnPlain } from 'node:child_process';
import type { Readable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import spawn from 'cross-spawn';
import type { Service } from '../../../deployment/config/config.ts';
import { absolutePath } from '../../../resolve/paths.ts';
import { LATE, within } from '../../../util/deadline.ts';
import { expand, expandValues } from '../../../util/env.ts';
import { errorCode } from '../../../util/errors.ts';
import { gitSettings, INERT_SETTINGS } from '../../../util/git.ts';
import type { Json } from '../../../util/json.ts';
import { visible } from '../../../util/text.ts';
import type { Excerpt } from '../../message.ts';
import { MAX_REPLY_BYTES, readLines, readOutputs } from '../framing.ts';
import { cancellationText, readMessage, requestText } from '../jsonrpc.ts';
import { type Connect, MAX_UNTAKEN_CHARACTERS } from './transport.ts';

const STOP_GRACE_MS = 700;
const MAX_UNTAKEN_NOTIFICATIONS = 8 * 1024 * 1024;
const FULL_CHUNK_BYTES = 32 * 1024;
const MAX_LINE_LENGTH = 1024 * 1024;

/** All that a server inherits. Anything else, and so any secret of Procura's, reaches it only through `env`. */
export const INHERITED =
  /^(PATH|HOME|USER|LOGNAME|SHELL|TERM|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|DISPLAY|(HTTPS?|NO)_PROXY|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|(LOCAL)?APPDATA|COMSPEC|HOME(DRIVE|PATH)|PATHEXT|PROGRAMFILES|SYSTEM(DRIVE|ROOT)|TE?MP|USER(NAME|PROFILE))$/i;

/** Set by `procura run`, to the run's id. A hook would run the agent's code outside its sandbox, so the server's git runs none. */
export const BESIDE_SANDBOX = 'PROCURA_BESIDE_SANDBOX';

const HAS_GROUPS = process.platform !== 'win32';

/** A way to start a service's `command`. Throws now if the configuration needs a variable that is not set. */
export function childProcess(service: Service & { command: string }, folder: string): Connect {
  const command = expand(service.command);
  const args = service.args.map(expand);
  const cwd = service.cwd === undefined ? folder : absolutePath(expand(service.cwd), folder);
  const inherited = Object.entries(process.env).filter(([name]) => INHERITED.test(name));
  const env = {
    ...Object.fromEntries(inherited),
    ...(process.env[BESIDE_SANDBOX] && gitSettings(INERT_SETTINGS)),
    ...expandValues(service.env),
  };

  return ({ onMessage, onPrinted, onFailure, onClose, whenWanted }) => {
    const child = spawn(command, args, {
      cwd,
      env,
      stdio: 'pipe',
      detached: HAS_GROUPS,
      windowsHide: true,
    });
    const signal = (name: NodeJS.Signals) => {
      try {
        if (child.pid && HAS_GROUPS) process.kill(-child.pid, name);
        else if (child.pid)
          spawnPlain('taskkill', ['/pid', String(child.pid), '/t', '/f']).on('error', () => child.kill());
      } catch {
        // The whole group has already ended.
      }
    };
    const dismissWatchdog = child.pid && HAS_GROUPS ? watch(child.pid) : undefined;
    let why = 'ended';
    let hasExited = false;
    child.on('error', (error) => {
      why = `could not be started (${service.command}: ${errorCode(error)})`;
    });
    child.on('exit', (code, signalName) => {
      why = `exited with ${signalName ?? `status ${code}`}`;
      hasExited = true;
      child.stdout?.resume();
      if (HAS_GROUPS) signal('SIGKILL');
      dismissWatchdog?.();
      // A descendant that left the group may still hold the pipe.
      for (const stream of [child.stdout, child.stderr]) setTimeout(() => stream?.destroy(), STOP_GRACE_MS).unref();
    });
    const closed = new Promise<void>((resolve) => child.on('close', () => resolve(onClose(why))));
    child.stdin?.on('error', () => {});
    if (child.stderr) readWholeLines(child.stderr, onPrinted);
    const onLine = (line: Buffer | Excerpt) => {
      const text = Buffer.isBuffer(line) ? line.toString().trim() : line;
      const outputs = readOutputs(text);
      if (outputs.length === 0) report(service, text, onPrinted);
      for (const output of outputs) {
        if ('refusal' in output) send(output.refusal);
        else if ('failure' in output) onFailure(output.id, output.failure);
        else onMessage(output);
      }
    };
    // What a server wrote before it ended may settle a call. One that floods must not keep the event loop to itself.
    const wait = (chunk: Buffer) =>
      hasExited ? undefined : (whenWanted?.() ?? (chunk.length < FULL_CHUNK_BYTES ? undefined : nextTurn()));
    if (child.stdout) readLines(child.stdout, MAX_REPLY_BYTES, onLine, wait);

    const stop = async () => {
      child.stdin?.end();
      for (const name of ['SIGTERM', 'SIGKILL'] as const) {
        if ((await within(STOP_GRACE_MS, closed)) !== LATE) return;
        signal(name);
      }
      await closed;
    };
    // A server that closes its output can never answer again.
    child.stdout?.on('end', stop);
    const isBehind = () => (child.stdin?.writableLength ?? 0) > MAX_UNTAKEN_CHARACTERS;
    const send = (text: string) => void (isBehind() || child.stdin?.write(`${text}\n`));
    /** The id of the latest request, if that is the handshake, which MCP forbids a client to cancel. */
    let handshake: Json | undefined;
    return {
      request(request) {
        handshake = request.method === 'initialize' ? request.id : undefined;
        if (isBehind()) onFailure(request.id, { why: 'is not reading its input', neverLeft: true });
        else send(requestText(request));
      },
      cancel: (id, reason) => void (id === handshake || send(cancellationText(id, reason))),
      send(text) {
        // A client can stop its server by not reading, so it must not be able to pile much up for it.
        const isBusy = (child.stdin?.writableLength ?? 0) > MAX_UNTAKEN_NOTIFICATIONS;
        if (!(isBusy && readMessage(text)?.value.method)) send(text);
      },
      close: stop,
    };
  };
}

function report({ name }: Service, printed: string | Excerpt, onPrinted: (text: string) => void): void {
  // It is cut at a space, so that no part of a secret escapes its mask.
  const whole = typeof printed === 'string' ? printed : printed.head;
  const text = whole.length > 500 ? whole.slice(0, whole.lastIndexOf(' ', 500) + 1) : whole;
  if (printed) onPrinted(`procura: ${name} printed: ${visible(text)}\n`);
}

/** A secret may arrive in two pieces, so the end of a line is waited for. */
function readWholeLines(stream: Readable, onLines: (text: string) => void): void {
  let rest = '';
  const pass = (length: number) => {
    if (length > 0) onLines(rest.slice(0, length));
    rest = rest.slice(length);
  };
  stream.setEncoding('utf8').on('close', () => pass(rest.length));
  stream.on('data', (text: string) => {
    rest += text;
    pass(rest.length > MAX_LINE_LENGTH ? rest.length : Math.max(rest.lastIndexOf('\n'), rest.lastIndexOf('\r')) + 1);
  });
}

/** A shell that kills the server's process group when its input closes, which the system does even if we get SIGKILL. */
function watch(group: number): () => void {
  const watchdog = spawnPlain('/bin/sh', ['-c', 'read _; kill -s KILL -- "-$0"', String(group)], {
    stdio: ['pipe', 'ignore', 'ignore'],
    env: {},
    detached: true,
  });
  watchdog.on('error', () => {}).unref();
  return () => watchdog.kill('SIGKILL');
}
