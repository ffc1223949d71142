// runc, crun and the kubelet quote a command that they cannot run, often twice, and a whole command line with its
// credentials given as one word is a common reason for that. So all from the quotation on is left out.
const QUOTED_COMMAND = /(?:exec: \\*"|executable file [`']|Exec lifecycle hook \(\[).*/s;

export function withoutCommand<Text extends string | undefined>(message: Text): Text {
  return message?.replace(QUOTED_COMMAND, 'its command cannot be run (kubectl describe pod shows it).') as Text;
}

/** A copy of some JSON, with no command in any of its texts. */
export function withoutCommands<Json>(json: Json): Json {
  if (typeof json === 'string') return withoutCommand(json);
  if (typeof json !== 'object' || json === null) return json;
  if (Array.isArray(json)) return json.map(withoutCommands) as Json;
  return Object.fromEntries(Object.entries(json).map(([key, value]) => [key, withoutCommands(value)])) as Json;
}
