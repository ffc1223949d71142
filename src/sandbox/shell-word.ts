/** As one word of a shell command. */
export function shellWord(word: string): string {
  return /^[\w@:=+,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
