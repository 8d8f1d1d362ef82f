/** Who listens on this machine's loopback. */
import { readFileSync } from 'node:fs';
import type { Workspace } from '../../core/request/workspace.ts';
import type { Config } from '../../deployment/config/config.ts';
import { consoleUrl } from '../../deployment/config/origin.ts';

/** A line of Linux's table for a socket that listens on loopback, or on every address. */
const LISTENING = /^ *\d+: (?:0{8}|0{32}|0100007F|0{24}01000000|0{16}FFFF00000100007F):([\dA-F]{4}) \S+ 0A /gm;

/** Undefined where the system does not say. */
export function listeningPorts(): number[] | undefined {
  if (process.platform !== 'linux') return undefined;
  const tables = ['tcp', 'tcp6'].map((name) => {
    try {
      return readFileSync(`/proc/net/${name}`, 'latin1');
    } catch {
      // A kernel may have no IPv6.
      return '';
    }
  });
  return [
    ...new Set(Array.from(tables.join('').matchAll(LISTENING), ([, port]) => Number.parseInt(port as string, 16))),
  ];
}

export const consolePort = (config: Config): number => Number(new URL(consoleUrl(config, '')).port);

/** Where nothing listens yet, only what the agent starts can answer. */
export function listenerAt(config: Config, port: number): ReturnType<Workspace['listenerAt']> {
  if (port === consolePort(config)) return 'procura';
  return listeningPorts()?.includes(port) === false ? 'agent' : 'other';
}
