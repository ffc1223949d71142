import { Command, Option } from 'commander';
import { DEFAULT_KIND } from '../../machines/kinds/kinds.js';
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
    .description('say what a TFJob waits for, or why it ended')
    .argument('<name>', 'the TFJob')
    .option('-n, --namespace <namespace>', "its namespace (default: the kubeconfig context's)")
    .option('--kubeconfig <file>', 'the kubeconfig (default: $KUBECONFIG, then ~/.kube/config)')
    .addOption(new Option('-o, --output <format>', 'how to print it').choices(['text', 'json']).default('text'))
    .addHelpText('after', EXAMPLES)
    .action(explain);
}

async function explain(name: string, flags: ExplainFlags): Promise<void> {
  const [{ connect }, { ApiError, ConnectionError }, { readDiagnosis }, { diagnosisText, printable }] =
    await Promise.all([
      import('../kube/client.js'),
      import('../kube/errors.js'),
      import('../report/read-diagnosis.js'),
      import('../report/terminal.js'),
    ]);
  const client = await connect({ kubeconfig: flags.kubeconfig });
  const namespace = flags.namespace || client.namespace || 'default';
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  try {
    // `kubectl get -o name` prints names with their kind in front.
    const job = await readDiagnosis(
      client,
      DEFAULT_KIND,
      namespace,
      name.replace(/^tfjobs?(\.kubeflow\.org)?\//i, ''),
      signal,
    );
    if (!job)
      throw new UsageError(`there is no TFJob ${JSON.stringify(name)} in the namespace ${JSON.stringify(namespace)}`);
    process.stdout.write(
      flags.output === 'json' ? `${JSON.stringify(job, null, 2)}\n` : diagnosisText(job, Date.now()),
    );
  } catch (error) {
    if (signal.aborted) throw new UsageError(`${client.server} did not answer within ${TIMEOUT_MS / 1000} s`);
    if (!(error instanceof ApiError || error instanceof ConnectionError)) throw error;
    throw new UsageError(`cannot read the job: ${printable(error.message)}`);
  } finally {
    await client.close();
  }
}
