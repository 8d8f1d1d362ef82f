/** Programs that act on this machine: its processes, services, accounts and environment. */
import { isSecretName } from '../../../util/secrets.ts';
import type { Invocation, Program, Programs } from '../invocation.ts';
import { byFlag, inert, outside, printsCredential, subcommands } from './forms.ts';

/** A sandbox has no secret variables. Without one, the agent's shell has those that this process has. */
export function printsEnvironment(call: Invocation, names: readonly string[] = Object.keys(process.env)): void {
  if (!call.workspace.isConfined && names.some(isSecretName)) call.does('read', 'secrets');
}

/** A sandbox shows the agent only its own processes. */
const stopsProcesses: Program = (call) => {
  if (call.workspace.isConfined) call.does('terminate', 'recoverable');
  else call.does('terminate', 'outside');
};

const kill: Program = (call) => {
  if (/^-[0lL]$/.test(call.args[0] ?? '')) return;
  const targets = call.args.slice(/^-[sn]$/.test(call.args[0] ?? '') ? 2 : /^-/.test(call.args[0] ?? '') ? 1 : 0);
  const isJob = (word: string) => word.startsWith('%') || call.found.unknowns.whole(word)?.source === '$!';
  if (targets.every(isJob)) call.does('terminate', 'recoverable');
  else stopsProcesses(call);
};

const schedules: Program = (call) => call.does('schedule', 'outside', 'runs_later');

export const SYSTEM: Programs = {
  printenv: (call) => printsEnvironment(call, call.args.length > 0 && call.args[0] !== '-0' ? call.args : undefined),
  ps: (call) => /^(?!-)[a-z]*e|^-\w*E/.test(call.args[0] ?? '') && printsEnvironment(call),
  kill,
  'pkill killall': stopsProcesses,
  fuser: byFlag({ '-k --kill': stopsProcesses }),
  crontab: byFlag({ '-r': outside('delete'), '-l': outside('read'), '*': schedules }),
  'at batch systemd-run': schedules,
  'systemctl launchctl': subcommands({
    '- status show cat list list-units list-timers list-unit-files is-active is-enabled is-failed print':
      outside('read'),
    'stop kill disable mask unload bootout': outside('terminate'),
    '*': outside('update'),
  }),
  'journalctl dmesg pbpaste': outside('read'),
  'shutdown reboot halt poweroff': outside('terminate'),
  'service mount umount swapon swapoff modprobe sysctl defaults osascript open xdg-open pbcopy xclip':
    outside('update'),
  'useradd userdel usermod groupadd adduser passwd chpasswd chsh visudo iptables nft ufw setcap setfacl':
    outside('change_privilege'),
  hostname: (call) => call.options().operands.length > 0 && outside('update')(call),
  'ip ifconfig': (call) =>
    (call.args.some((word) => /^(add|del|delete|set|flush|up|down)$/.test(word)) ? outside('update') : inert)(call),
  'mail mailx sendmail mutt': outside('communicate'),
  security: subcommands({
    'find-generic-password find-internet-password dump-keychain export': printsCredential,
    '*': outside('update'),
  }),
  'secret-tool': subcommands({ 'lookup search': printsCredential, '*': outside('update') }),
  'pass gopass op bw vault doppler': outside('issue_credential'),
  'gpg gpg2': byFlag({ '--export-secret-keys --export-secret-subkeys': printsCredential, '*': outside('compute') }),
};
