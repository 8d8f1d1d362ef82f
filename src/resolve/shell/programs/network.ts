/** Programs that talk to a host that their arguments name. */
import { basename } from 'node:path';
import type { Verb } from '../../../core/grants/verbs.ts';
import { mentions, read, readAll, remove, write } from '../files.ts';
import { reach, sshAddress } from '../hosts.ts';
import type { Invocation, Program, Programs } from '../invocation.ts';
import { fitsPath } from '../patterns.ts';
import { copyTo, destinations } from './filing.ts';
import { outside, withFlags } from './forms.ts';

const verbOf = (method: string | undefined, sends: boolean): Verb =>
  /^delete$/i.test(method ?? '')
    ? 'delete'
    : sends || !/^(get|head|options)$/i.test(method ?? 'get')
      ? 'communicate'
      : 'read';

function request(call: Invocation, urls: readonly string[], verb: Verb): string[] {
  return urls.flatMap((url) => {
    if (!/^file:/i.test(url)) return reach(call, /^[a-z]+:\/\//i.test(url) ? url : `http://${url}`, verb);
    if (/[{[%]/.test(url)) call.unreadable();
    (verb === 'read' ? read : write)(call, url.replace(/^file:(\/\/[^/]*)?|[?#].*/gi, ''));
    return [];
  });
}

const nameIn = (url: string): string => basename(url.replace(/^\w+:\/\/[^/]*|[?#].*/g, '')) || 'index.html';

const BODY = '-d -F --data --data-binary --data-ascii --data-urlencode --json --form';
/** These send the request to another place than the URL says, or take more flags from a file. */
const DIVERTS =
  '-K -x --config --proxy --preproxy --resolve --connect-to --unix-socket --abstract-unix-socket --socks5 --socks5-hostname --socks4 --variable';

const curl: Program = (given) => {
  const [call, options] = withFlags(given, {
    values: `${BODY} ${DIVERTS} -X -H -A -e -u -U -m -w -b -r -C -o -y -Y -z --request --header --user-agent --referer --user --url --cookie --range --max-time --connect-timeout --retry --retry-delay --retry-max-time --write-out --data-raw --form-string --output --output-dir --max-redirs --limit-rate --proto --noproxy --oauth2-bearer --url-query --max-filesize`,
    reads: '-T -E --upload-file --cert --key --cacert --netrc-file',
    writes: '-D -c --dump-header --cookie-jar --trace --trace-ascii --stderr --libcurl --etag-save',
  });
  const urls = [...options.operands, ...options.all('--url')];
  for (const value of options.all(`${BODY} -H --header -w --write-out --url-query`)) {
    const [, file] = /^(?:[\w.[\]-]*=?@|[\w.[\]-]+=<)"?([^;"]+)/.exec(value) ?? [];
    if (file && (value.startsWith('@') || options.has('-F --form --data-urlencode --url-query'))) read(call, file);
  }
  mentions(call, options.all('-b --cookie -K --config'));
  if (options.has('-n --netrc --netrc-optional')) read(call, `${call.workspace.home}/.netrc`);
  const saved = [
    ...options.all('-o --output'),
    ...(options.has('-O --remote-name --remote-name-all') ? urls.map(nameIn) : []),
  ];
  for (const word of saved) if (word !== '-') write(call.with([], options.all('--output-dir')), word);
  const sends = options.has(`${BODY} --data-raw --form-string -T --upload-file`) && !options.has('-G --get');
  const verb = verbOf(options.last('-X --request'), sends);
  const hosts = request(call, urls, verb);
  if (options.has(DIVERTS)) call.does(verb, 'outside', 'unreadable');
  else call.step(verb, hosts);
};

const wget: Program = (given) => {
  const [call, options] = withFlags(given, {
    values:
      '-O -P -t -T -U -e -i --output-document --directory-prefix --header --method --post-data --body-data --user --password --timeout --tries',
    reads: '--post-file --body-file --load-cookies -i --input-file',
    writes: '-o -a --output-file --append-output --save-cookies',
  });
  const saved = options.last('-O --output-document');
  const verb = verbOf(options.last('--method'), options.has('--post-data --post-file --body-data --body-file'));
  if (saved !== undefined && saved !== '-') write(call, saved);
  if (saved === undefined && !options.has('--spider')) {
    for (const url of options.operands) write(call.with([], options.all('-P --directory-prefix')), nameIn(url));
  }
  const hosts = request(call, options.operands, verb);
  if (options.has('-e -i --execute --input-file --config --use-askpass')) call.does(verb, 'outside', 'unreadable');
  else call.step(verb, hosts);
};

const httpie: Program = (given) => {
  const [call, { operands }] = withFlags(given, { values: '-a --auth --timeout -p --print', writes: '-o --output' });
  const method = /^[A-Z]+$/.test(operands[0] ?? '') ? operands.shift() : undefined;
  const [url = '', ...items] = operands;
  mentions(
    call,
    items.map((item) => item.replace(/^[^@]*@/, '')),
  );
  const address = url.startsWith(':')
    ? `localhost${url}`
    : call.name === 'https' && !url.includes('://')
      ? `https://${url}`
      : url;
  request(call, [address], verbOf(method, items.length > 0 || call.start.input !== undefined));
};

/** Settings of ssh that name no program, no file and no other host. */
const HARMLESS = /^(BatchMode|ConnectTimeout|ServerAlive\w+|StrictHostKeyChecking|LogLevel|IdentitiesOnly)[= ]/i;

const ssh: Program = (given) => {
  const syntax = {
    values: '-b -c -D -e -F -I -J -L -l -m -O -o -p -Q -R -S -W -w',
    reads: '-i',
    writes: '-E',
    stops: true,
  };
  const [call, options] = withFlags(given, syntax);
  const [target, ...rest] = options.operands;
  if (target === undefined) return;
  const port = options.last('-p');
  const address = target.startsWith('ssh://') ? target : `ssh://${target.replace(/^.*@/, '')}${port ? `:${port}` : ''}`;
  const hosts = reach(call, address, 'communicate');
  // Flags may also follow the host.
  const isPlain = options.hasOnly('-p -l -o -T -t -q -v -n -4 -6 -C') && !rest[0]?.startsWith('-');
  if (isPlain && options.all('-o').every((each) => HARMLESS.test(each))) call.step('communicate', hosts, 'ssh');
  else call.code();
};

const copy: Program = (given) => {
  const isRsync = given.name === 'rsync';
  const [call, options] = withFlags(
    given,
    isRsync
      ? {
          values: '-f --filter --exclude --include --chmod --port --timeout --bwlimit',
          reads: '--exclude-from --include-from --files-from --password-file',
          writes: '--log-file',
          runs: '-e --rsh --rsync-path -M',
        }
      : { values: '-P -l -c', reads: '-i', runs: '-o -F -S -J -D' },
  );
  const port = isRsync ? undefined : options.last('-P');
  const remote = (word: string) =>
    /^\w+:\/\//.test(word) ? word : sshAddress(word)?.replace(/(?<=\/\/[^/]+)\//, port ? `:${port}/` : '/');
  const sources = options.operands.slice(0, -1);
  const target = options.operands.at(-1) ?? '';
  const excluded = options.has('--include -f --filter') ? [] : options.all('--exclude');
  const hosts = sources.flatMap((word) => {
    const address = remote(word);
    if (!address) readAll(call, word, (below) => !excluded.some((pattern) => fitsPath(pattern, below)));
    if (!address && options.has('--remove-source-files')) remove(call, word, true);
    return address ? reach(call, address, 'read') : [];
  });
  const address = remote(target);
  const deletes = options.flags.some(([flag]) => flag.startsWith('--del'));
  if (address) hosts.push(...reach(call, address, deletes ? 'delete' : 'communicate'));
  else if (!(isRsync && options.has('-n --dry-run'))) {
    if (deletes) remove(call, target, true);
    for (const [source, to] of destinations(call, {
      ...options,
      last: () => undefined,
      has: () => false,
    })) {
      copyTo(call, remote(source) ? undefined : source, isRsync && source.endsWith('/') ? target : to);
    }
  }
  call.step(address ? 'communicate' : 'read', hosts, 'ssh');
};

const socket: Program = (call) => {
  const options = call.options({ values: '-w -p -s -i -q -x -e -c --exec --sh-exec' });
  const [host, port] = options.operands;
  if (options.has('-e -c --exec --sh-exec')) call.unreadable();
  if (options.has('-l --listen')) call.code();
  else if (host && port) reach(call, `tcp://${host}:${port}`, options.has('-z') ? 'read' : 'communicate');
  else call.does('communicate', 'outside');
};

export const NETWORK: Programs = {
  curl,
  wget,
  'http https xh': httpie,
  ssh,
  'scp rsync': copy,
  'nc ncat netcat telnet': socket,
  'ping ping6 dig nslookup host traceroute whois nmap ssh-keyscan': outside('read'),
  'sftp ftp lftp socat mosh sshpass ssh-copy-id ssh-add rclone ngrok cloudflared': outside('communicate'),
};
