// The kinds that the operator can run. Nothing else names a kind's folder.
import { singularOf, type Kind } from '../job/model/kind.js';
import { API_GROUP } from '../job/model/names.js';
import { JAXJOB } from './jaxjob/kind.js';
import { PADDLEJOB } from './paddlejob/kind.js';
import { PYTORCHJOB } from './pytorchjob/kind.js';
import { TFJOB } from './tfjob/kind.js';
import { XGBOOSTJOB } from './xgboostjob/kind.js';

export const KINDS: readonly Kind[] = [TFJOB, PYTORCHJOB, XGBOOSTJOB, JAXJOB, PADDLEJOB];

/** The one that runs unless others are asked for, and that a bare name stands for. */
export const DEFAULT_KIND: Kind = TFJOB;

/** By any name that kubectl knows it by. */
export function kindNamed(word: string): Kind | undefined {
  const names = (kind: Kind): string[] =>
    [singularOf(kind), kind.plural].flatMap((name) => [name, `${name}.${API_GROUP}`]);
  return KINDS.find((kind) => names(kind).includes(word.toLowerCase()));
}

/** The kind of the job that a key of the queue names. */
export function kindOfKey(key: string): Kind {
  // A namespace may be named like a kind.
  const hasPrefix = key.split('/').length > 2;
  return KINDS.find(({ keyPrefix }) => hasPrefix && keyPrefix && key.startsWith(keyPrefix)) ?? DEFAULT_KIND;
}
