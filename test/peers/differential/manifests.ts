import type { Kind } from '../../../machines/job/model/kind.js';

export interface Manifest {
  /** Default: TFJob. */
  kind?: Kind;
  spec: object;
  metadata?: object;
  /** Let the API server finish the name. */
  generateName?: boolean;
}

export const container = (more: object = {}) => ({ name: 'tensorflow', image: 'tensorflow/tensorflow', ...more });

export const template = (inContainer: object = {}, inPod: object = {}) => ({
  spec: { containers: [container(inContainer)], ...inPod },
});

export const replicas = (count: number, restartPolicy?: string) => ({
  replicas: count,
  restartPolicy,
  template: template(),
});
