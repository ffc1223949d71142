/** Something that is wrong with a job's spec or options. */
export interface Problem {
  /** The field's. */
  readonly path: string;
  readonly text: string;
  /** The option that is left off for it, if it is about one. */
  readonly option?: string;
}

export function describeProblem({ path, text }: Problem): string {
  return `${path}: ${text}`;
}
