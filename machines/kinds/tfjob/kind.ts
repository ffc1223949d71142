// TFJob: distributed TensorFlow.
import type { Kind } from '../../job/model/kind.js';
import { PARAMETER_SERVER, SUCCESS_POLICIES, WORKER, readTFJobFields, type TFJobFields } from './spec.js';
import { checkTFConfigSize, tfConfigVariables } from './tf-config.js';

export const TFJOB: Kind<TFJobFields> = {
  name: 'TFJob',
  plural: 'tfjobs',
  controllerName: 'tfjob-controller',
  framework: 'tensorflow',
  replicaSpecsField: 'tfReplicaSpecs',
  replicaTypes: ['Chief', 'Master', WORKER, PARAMETER_SERVER, 'Evaluator'],
  chiefTypes: ['Chief', 'Master'],
  workerType: WORKER,
  evaluatorType: 'Evaluator',
  container: 'tensorflow',
  port: { name: 'tfjob-port', number: 2222 },
  defaults: { restartPolicy: 'Never', cleanPodPolicy: 'None' },
  schema: {
    description: 'A distributed TensorFlow training job.',
    ownFields: {
      enableDynamicWorker: {
        type: 'boolean',
        description: 'Gives each worker a TF_CONFIG without the other workers, and tolerates worker failures.',
      },
      successPolicy: {
        type: 'string',
        description: 'With no Chief or Master, worker 0 decides success; under AllWorkers, all workers do.',
        choices: SUCCESS_POLICIES,
      },
    },
  },

  readOwnFields: readTFJobFields,
  checkSize: checkTFConfigSize,
  firstLeadDecides: ({ type }, { allWorkersMustSucceed }) => type === WORKER && !allWorkersMustSucceed,
  toleratesFailure: ({ type }, { dynamicWorkers }) => type === WORKER && dynamicWorkers,
  variables: tfConfigVariables,
};
