// What a cluster needs for kinds other than TFJob. A test asks for them: none is installed by default.
import type { Kind } from '../../../machines/job/model/kind.js';
import { API_VERSION } from '../../../machines/job/model/names.js';

export { grantsFor as grantsForKinds, installCrds as installKinds } from '../../../src/sandbox/install.js';
export { JAXJOB } from '../../../machines/kinds/jaxjob/kind.js';
export { PADDLEJOB } from '../../../machines/kinds/paddlejob/kind.js';
export { PYTORCHJOB } from '../../../machines/kinds/pytorchjob/kind.js';
export { TFJOB } from '../../../machines/kinds/tfjob/kind.js';
export { XGBOOSTJOB } from '../../../machines/kinds/xgboostjob/kind.js';

/** For `AdminApi`. */
export const resourceOf = (kind: Kind): string => `${API_VERSION}/${kind.plural}`;
export const AUTOSCALERS = 'autoscaling/v2/horizontalpodautoscalers';
