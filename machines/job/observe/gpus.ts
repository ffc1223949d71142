import type { Container, PodSpec } from '../model/api.js';

/** As the makers' device plugins name them. A slice of a GPU counts as one. */
const GPU_RESOURCE = /\/gpu(\.shared)?$|^nvidia\.com\/mig-|^gpu\.intel\.com\/(i915|xe)$/;

/** The GPUs that a node sets aside for the pod. A device is always asked for by a limit. */
export function countGpus(spec: PodSpec | undefined): number {
  let running = 0;
  let peak = 0;
  for (const container of spec?.initContainers ?? []) {
    peak = Math.max(peak, running + gpusOf(container));
    if (container.restartPolicy === 'Always') running += gpusOf(container);
  }
  for (const container of spec?.containers ?? []) running += gpusOf(container);
  return Math.max(peak, running);
}

function gpusOf({ resources }: Container): number {
  let gpus = 0;
  for (const name in resources?.limits) if (GPU_RESOURCE.test(name)) gpus += Number(resources.limits[name]) || 0;
  return gpus;
}
