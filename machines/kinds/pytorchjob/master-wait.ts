// The init container in which a worker waits for its master.
import type { Container, PodTemplate, SecurityContext } from '../../job/model/api.js';
import { CHIEF_HOST, DEFAULT_WAIT_IMAGE, type ChiefWait } from '../../job/model/kind.js';
import { CONTAINER } from './spec.js';

const NAME = 'init-pytorch';
const NOBODY = 65_534;

export const MASTER_WAIT: ChiefWait = {
  container: NAME,
  initContainers(masterHost, worker, { image, maxTries, containers }) {
    if (containers) return JSON.parse(JSON.stringify(containers).replaceAll(CHIEF_HOST, masterHost)) as Container[];
    return [
      {
        name: NAME,
        image: image ?? DEFAULT_WAIT_IMAGE,
        imagePullPolicy: 'IfNotPresent',
        resources: { limits: { cpu: '100m', memory: '20Mi' }, requests: { cpu: '50m', memory: '10Mi' } },
        command: ['sh', '-c', script(masterHost, maxTries)],
        securityContext: asRestrictedAs(worker),
      },
    ];
  },
};

/** With no limit it outwaits a master that is Pending for hours. As process 1, a shell ends on no signal that it does not trap. */
function script(host: string, maxTries: number | undefined): string {
  const giveUp = maxTries === undefined ? '' : `tries=$((tries + 1)); [ $tries -lt ${maxTries} ] || exit 1; `;
  return `trap 'exit 143' TERM; until nslookup ${host}; do echo waiting for master; ${giveUp}sleep 2; done`;
}

/** It passes whatever Pod Security the training container passes. A user is named only where one must be, as OpenShift picks its own. */
function asRestrictedAs({ spec }: PodTemplate): SecurityContext {
  const own = spec?.containers?.find(({ name }) => name === CONTAINER)?.securityContext ?? {};
  const { runAsNonRoot, runAsUser } = { ...spec?.securityContext, ...own };
  return {
    allowPrivilegeEscalation: false,
    capabilities: { drop: ['ALL'] },
    seccompProfile: own.seccompProfile,
    runAsNonRoot: own.runAsNonRoot,
    runAsUser: own.runAsUser ?? (runAsNonRoot && runAsUser === undefined ? NOBODY : undefined),
  };
}
