/** The resourceVersions of one resource are decimal numbers that only rise. They may be too long for a Number. */
export function isNewer(version: string, than: string): boolean {
  return version.length === than.length ? version > than : version.length > than.length;
}
