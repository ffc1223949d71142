import { Command, Option } from 'commander';
import type { Kind } from '../../machines/job/model/kind.js';
import { API_GROUP } from '../../machines/job/model/names.js';
import { DEFAULT_KIND } from '../../machines/kinds/kinds.js';
import { systemClock } from '../clock.js';
import { UsageError } from '../usage-error.js';

const TIMEOUT_MS = 60_000;
const EXAMPLES = `
Examples:
  tfjob-operator explain mnist -n research
  tfjob-operator explain mnist -o json`;

interface ExplainFlags {
  namespace?: string;
  kubeconfig?: string;
  output: 'text' | 'json';
}

export function explainCommand(): Command {
  return new Command('explain')
    .description(`say what a ${DEFAULT_KIND.name} waits for, or why it ended`)
    .argument('<name>', `the ${DEFAULT_KIND.name}`)
    .option('-n, --namespace <namespace>', "its namespace (default: the kubeconfig context's)")
    .option('--kubeconfig <file>', 'the kubeconfig (default: $KUBECONFIG, then ~/.kube/config)')
    .addOption(new Option('-o, --output <format>', 'how to print it').choices(['text', 'json']).default('text'))
    .addHelpText('after', EXAMPLES)
    .action(explain);
}

async function explain(name: string, flags: ExplainFlags): Promise<void> {
  const [
    { connect },
    { ApiError, ConnectionError },
    { readDiagnosis },
    { readLeadOutput },
    { diagnosisText, printable },
  ] = await Promise.all([
    import('../kube/client.js'),
    import('../kube/errors.js'),
    import('../report/read-diagnosis.js'),
    import('../report/lead-output.js'),
    import('../report/terminal.js'),
  ]);
  const client = await connect({ kubeconfig: flags.kubeconfig });
  const namespace = flags.namespace || client.namespace || 'default';
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  try {
    const job = await readDiagnosis(client, DEFAULT_KIND, namespace, withoutKind(name, DEFAULT_KIND), signal);
    if (!job)
      throw new UsageError(
        `there is no ${DEFAULT_KIND.name} ${JSON.stringify(name)} in the namespace ${JSON.stringify(namespace)}`,
      );
    const output = job.lead && (await readLeadOutput(client, { namespace, ...job.lead, signal }));
    process.stdout.write(
      flags.output === 'json'
        ? `${JSON.stringify({ ...job, output }, null, 2)}\n`
        : diagnosisText(job, output, systemClock.wallTime()),
    );
  } catch (error) {
    if (signal.aborted) throw new UsageError(`${client.server} did not answer within ${TIMEOUT_MS / 1000} s`);
    if (!(error instanceof ApiError || error instanceof ConnectionError)) throw error;
    throw new UsageError(`cannot read the job: ${printable(error.message)}`);
  } finally {
    await client.close();
  }
}

/** `kubectl get -o name` prints names with their kind in front. */
function withoutKind(name: string, kind: Kind): string {
  const prefixes = [kind.name.toLowerCase(), kind.plural].flatMap((word) => [`${word}/`, `${word}.${API_GROUP}/`]);
  return name.slice(prefixes.find((prefix) => name.toLowerCase().startsWith(prefix))?.length);
}
