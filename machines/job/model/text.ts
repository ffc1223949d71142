// Status and Events repeat users' text and list replicas. These keep them short whatever the job's size.

/** Cuts between characters, never inside a surrogate pair. */
export function clip(text: string, limit: number): string {
  return text.length > limit ? `${text.slice(0, limit - 1).replace(/[\ud800-\udbff]$/, '')}…` : text;
}

/** As `clip`, and keeps the end. */
export function clipStart(text: string, limit: number): string {
  return text.length > limit ? `…${text.slice(1 - limit).replace(/^[\udc00-\udfff]/, '')}` : text;
}

export function quote(text: string): string {
  return JSON.stringify(clip(text, 64));
}

export function listSome(items: readonly string[], separator = ', ', limit = 5): string {
  const shown = items.slice(0, limit).join(separator);
  return items.length > limit ? `${shown} and ${items.length - limit} more` : shown;
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}

export function sentence(text: string): string {
  const trimmed = text.trim();
  return /[.!?…]$/.test(trimmed) ? trimmed : `${trimmed}.`;
}

export function withoutFullStop(text: string): string {
  return text.replace(/[.\s]+$/, '');
}

/** Such as `a, b or c`. */
export function anyOf(words: readonly string[]): string {
  return [words.slice(0, -1).join(', '), ...words.slice(-1)].filter(Boolean).join(' or ');
}
