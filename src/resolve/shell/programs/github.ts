/** GitHub's command line. */
import { resourceAt } from '../../../core/grants/resource.ts';
import type { Verb } from '../../../core/grants/verbs.ts';
import { mentions, read, write } from '../files.ts';
import { sshAddress } from '../hosts.ts';
import type { Invocation, Program, Programs } from '../invocation.ts';
import { isKnown } from '../unknown.ts';
import { byFlag, inert, outside, printsCredential, subcommands } from './forms.ts';
import { urlsOf } from './git-remote.ts';

const GITHUB = 'github.com';
const TEXTS =
  '-t -b -m -q -n -l -a -H -B -X --title --body --jq --template --notes --label --json --search --method --header';
const FIELDS = '-f -F --field --raw-field';

function repositoryOf(call: Invocation, stated: string | undefined): string[] {
  if (stated && isKnown(stated) && !stated.includes('://')) return [GITHUB, ...stated.split('/')].slice(-3);
  const [url = ''] = stated ? [stated] : urlsOf(call, 'origin');
  const address = sshAddress(url) ?? url;
  if (!URL.canParse(address)) return [GITHUB];
  const { hostname, pathname } = new URL(address);
  return [
    hostname || GITHUB,
    ...pathname
      .replace(/\.git$/, '')
      .split('/')
      .filter(Boolean)
      .slice(0, 2),
  ];
}

/** `isPlain` says that it starts no other program, so that it may have the login. */
const request =
  (verb: Verb, isPlain = true): Program =>
  (call) => {
    const options = call.options({
      values: `${TEXTS} ${FIELDS} -R --repo --hostname --input --body-file --notes-file -D --dir`,
    });
    if (call.args.join() === '--help') return;
    const isApi = call.start.words[1] === 'api';
    for (const word of options.all('--input --body-file --notes-file')) read(call, word);
    for (const word of options.all('-F --field'))
      if (!isApi || word.includes('=@')) read(call, word.replace(/^[^=]*=@/, ''));
    for (const word of options.all('-D --dir')) write(call, word);
    if (verb !== 'read' && !isApi)
      mentions(
        call,
        options.operands.map((word) => word.replace(/#.*/, '')),
      );
    const url = options.operands.find((word) => /^https?:\/\//.test(word) && isKnown(word));
    const [named = GITHUB, ...path] = repositoryOf(call, options.last('-R --repo') ?? url);
    const host = options.last('--hostname') ?? named;
    call.on(resourceAt(['https:', ...call.found.shown([host, ...path])]), verb, 'outside');
    // A filter can print the environment, which holds the login.
    const mayLeak = options.all('-q --jq').some((filter) => /\benv\b|\$ENV/.test(filter));
    if (!isPlain || mayLeak || options.has('-w --web -e --editor --verbose')) return;
    const hosts = host === GITHUB ? [GITHUB, `*.${GITHUB}`, '*.githubusercontent.com'] : [host];
    call.step(
      verb,
      hosts.map((each) => `${each}:443`),
      'gh',
    );
  };

const api: Program = (call) => {
  const options = call.options({ values: `${TEXTS} ${FIELDS} --input` });
  const method = options.last('-X --method')?.toUpperCase() ?? (options.has(`${FIELDS} --input`) ? 'POST' : 'GET');
  request(method === 'GET' ? 'read' : method === 'DELETE' ? 'delete' : 'communicate')(call);
};

const actions = subcommands(
  {
    'view list ls status diff checks watch get download': request('read'),
    'checkout clone fork sync develop': request('update', false),
    'delete delete-asset archive remove': request('delete'),
    '*': request('communicate'),
  },
  { values: '-R --repo' },
);

/** The repository may be named before the action. */
const onTopic: Program = (call) => {
  const [flag = '', value = '', action = '', ...rest] = call.args;
  return actions(/^(-R|--repo)$/.test(flag) ? call.with([action, flag, value, ...rest]) : call);
};

export const FORGES: Programs = {
  gh: subcommands({
    '- help version completion': inert,
    auth: subcommands({
      'token git-credential': printsCredential,
      status: byFlag({ '-t --show-token': printsCredential, '*': request('read') }),
      '*': outside('issue_credential'),
    }),
    config: subcommands({
      'get list': (call) => /token/.test(call.args.join()) && printsCredential(call),
      '*': outside('update'),
    }),
    api,
    'search status': request('read'),
    'pr issue repo release run workflow gist label project cache secret variable ruleset org': onTopic,
    '*': outside('update'),
  }),
  'glab hub': (call) =>
    (/^auth .*(token|-t\b)/.test(call.args.join(' ')) ? printsCredential : outside('communicate'))(call),
};
