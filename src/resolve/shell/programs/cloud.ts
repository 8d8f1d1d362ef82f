/** Programs that act on containers, clusters and clouds. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import type { Verb } from '../../../core/grants/verbs.ts';
import { mentions, readAll, write } from '../files.ts';
import { reach } from '../hosts.ts';
import type { Invocation, Program, Programs } from '../invocation.ts';
import { byFlag, code, inert, printsCredential, subcommands } from './forms.ts';

/** The verb that a command's own word for its action comes to. */
function verbOf(words: readonly string[]): Verb {
  const has = (pattern: RegExp) => words.some((word) => pattern.test(word));
  if (has(/^(delete|destroy|remove|rm|rmi|rb|prune|purge|terminate|uninstall|drain|down)(-|$)/)) return 'delete';
  if (has(/^(push|publish|deploy)$/)) return 'publish';
  if (has(/^(create|apply|set|update|put|run|exec|start|stop|restart|cp|sync|mv|install|upgrade)(-|$)/))
    return 'update';
  return has(/^(get|list|ls|describe|show|ps|logs?|inspect|images|info|status|top|plan|version|history)(-|$)/)
    ? 'read'
    : 'update';
}

const actionsOf = (call: Invocation): string[] => call.args.filter((word) => !word.startsWith('-')).slice(0, 4);

/** Paths also stand in `type=bind,source=PATH`, `PATH:/inside`, `key=PATH` and `file://PATH`. */
function acts(call: Invocation): Verb {
  const verb = verbOf(actionsOf(call));
  call.does(verb, 'outside');
  mentions(
    call,
    call.args
      .flatMap((word) =>
        /^[\w.]+:\/\//.test(word)
          ? word.replace(/^fileb?:\/\//, '')
          : word.replace(/:\/.*/, '').split(/[,=]/).slice(0, 8),
      )
      .filter((word) => /[./]/.test(word)),
  );
  return verb;
}

const printing =
  (secret: RegExp, otherwise: Program): Program =>
  (call) =>
    (secret.test(call.args.filter((word) => !word.startsWith('--') || word === '--raw').join(' '))
      ? printsCredential
      : otherwise)(call);

/** A cloud's own command line, which may have the user's login unless a flag sends it elsewhere or starts a program. */
const cloud =
  (credential: 'aws' | 'gcloud' | 'azure', domains: readonly string[], unsafe: RegExp): Program =>
  (call) => {
    const verb = acts(call);
    const operands = call.args.filter((word) => !word.startsWith('-'));
    const at = operands.findIndex((word) => /^(cp|sync|rsync|mv)$/.test(word));
    const [source = '', target = ''] = at < 0 ? [] : operands.slice(at + 1);
    if (source && !source.includes('://')) readAll(call, source);
    if (target && target !== '-' && !target.includes('://')) write(call, target);
    if (!call.args.some((word) => unsafe.test(word)))
      call.step(
        verb,
        domains.map((domain) => `*.${domain}:443`),
        credential,
      );
  };

/** The server of the context that a command would use, by the user's own settings. */
function clusterOf(call: Invocation, context: string | undefined): string | undefined {
  try {
    const settings = parse(readFileSync(process.env.KUBECONFIG ?? join(call.workspace.home, '.kube/config'), 'utf8'), {
      logLevel: 'silent',
    });
    const named = (list: { name: string }[], name: string) =>
      list.find((each) => each.name === name) as Record<string, Record<string, string>> | undefined;
    const cluster = named(settings.contexts, context ?? settings['current-context'])?.context?.cluster;
    const server = named(settings.clusters, cluster ?? '')?.cluster?.server;
    return typeof server === 'string' ? server : undefined;
  } catch {
    return undefined;
  }
}

const KUBE_VALUES = '-n --namespace --context --kube-context --kubeconfig -s --server --cluster --user';

const onCluster: Program = (call) => {
  const verb = acts(call);
  const options = call.with(call.start.words.slice(1)).options({ values: KUBE_VALUES });
  const diverts =
    /^(-s|-k|-v|--(v|server|cluster|kubeconfig|kustomize|insecure.*|certificate-authority|kube-api.*|post-renderer))$/;
  const server = options.flags.some(([flag]) => diverts.test(flag))
    ? undefined
    : clusterOf(call, options.last('--context --kube-context'));
  if (server) call.step(verb, reach(call, server, verb), 'kube');
};

const kubectl = subcommands(
  {
    '- help completion': inert,
    kustomize: code(),
    config: byFlag({ '--raw --flatten': printsCredential, '*': acts }),
    '*': printing(/^create token\b/, (call) => (KUBE_PLAIN.test(call.args[0] ?? '') ? onCluster : acts)(call)),
  },
  { values: KUBE_VALUES },
);

/** Any other may be a plugin, or starts an editor or a listener. */
const KUBE_PLAIN =
  /^(get|describe|logs|top|apply|create|delete|patch|replace|scale|rollout|set|label|annotate|expose|run|exec|wait|events|explain|version|cluster-info|api-resources|auth|cordon|uncordon|drain|taint|list|ls|status|history|install|upgrade|uninstall|rollback)$/;

const unlessHelp =
  (program: Program): Program =>
  (call) =>
    !/^(-v|(compose )?([a-z]+ )?--help)$/.test(call.args.join(' ')) && program(call);

/** With these, all that the daemon is told to do stands in the command. A Compose file or a Dockerfile is the agent's to change. */
const DOCKER_PLAIN =
  /^((container|image|volume|network) )?(ps|ls|images|logs|inspect|top|stats|port|info|version|start|stop|restart|kill|rm|rmi|prune|pull|push|tag|exec|run) /;

const docker = unlessHelp((call) => {
  const verb = acts(call);
  if (DOCKER_PLAIN.test(`${call.args.join(' ')} `)) call.step(verb, [], 'docker');
});

export const CLOUD: Programs = {
  // Whoever can start a container can reach the whole machine.
  docker,
  'podman nerdctl docker-compose podman-compose': unlessHelp(acts),
  'docker-credential-desktop docker-credential-osxkeychain docker-credential-pass': printsCredential,
  'kubectl oc': kubectl,
  helm: subcommands({ 'lint template create package version': code(), '*': kubectl }, { values: KUBE_VALUES }),
  // Providers and provisioners are the project's code, so no credential is lent.
  'terraform tofu terragrunt': subcommands({ '- fmt validate version': code(), '*': acts }),
  aws: printing(
    /\bconfigure (get|export-credentials)\b|\b(get-(login-password|session-token|federation-token|authorization-token|token|role-credentials)|assume-role\S*|create-access-key)\b/,
    cloud(
      'aws',
      ['amazonaws.com'],
      /^(--(e|deb|ca|no-v)|configure$|sso$|start-session$|execute-command$|ssh$|history$)/,
    ),
  ),
  'gcloud gsutil bq': printing(
    /\bprint-\w+-token\b|\bconfig-helper\b|\bauth describe\b/,
    cloud(
      'gcloud',
      ['googleapis.com'],
      /^(--(log-http|flags-file|verbosity|configuration)|-[oDd]$|(auth|config|components|ssh|scp|docker|interactive|meta|init)$)/,
    ),
  ),
  az: printing(
    /\bget-access-token\b/,
    cloud(
      'azure',
      ['azure.com', 'microsoftonline.com', 'microsoft.com', 'windows.net', 'azure.net'],
      /^(--deb|(rest|login|extension|config|cloud|ssh|interactive|bicep)$)/,
    ),
  ),
  'doctl eksctl kind minikube k3d vagrant': acts,
};
