import { expect, test } from 'vitest';
import { World, template } from '../kit/fake/world.js';

const GPU = 'nvidia.com/gpu';
const PAGES = 'hugepages-2Mi';

test.each([
  ["the pod's requests alone", { requests: { cpu: 4, memory: '8Gi' } }, {}, { cpu: '8', memory: '16Gi' }],
  [
    "the pod's request in place of the container's, and the container's for the rest",
    { requests: { cpu: 4 }, limits: { cpu: 8 } },
    { requests: { cpu: 1, memory: '1Gi' }, limits: { [GPU]: 1 } },
    { cpu: '8', memory: '2Gi', [GPU]: '2' },
  ],
  [
    "the pod's limit only where no container asks",
    { limits: { cpu: 4, memory: '8Gi' } },
    { limits: { cpu: 1 } },
    { cpu: '2', memory: '16Gi' },
  ],
  [
    "the pod's limit of huge pages over the container's",
    { limits: { cpu: 1, [PAGES]: '8Mi' } },
    { limits: { cpu: 1, [PAGES]: '2Mi' } },
    { cpu: '2', [PAGES]: '16Mi' },
  ],
  ['nothing that a pod cannot ask for', { requests: { cpu: 1, [GPU]: 1 } }, {}, { cpu: '2' }],
  ['a bare `resources:` as nothing', null, { requests: { cpu: 1 } }, { cpu: '2' }],
])('a gang of two counts %s', (_, ofPod, ofContainer, minResources) => {
  const Worker = { replicas: 2, template: template({ resources: ofContainer }, { resources: ofPod }) };
  const world = new World({ Worker }, { settings: { gangScheduler: 'plugins' } }).start();
  expect(world.podGroup.spec.minResources).toEqual(minResources);
});
