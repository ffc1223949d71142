// runc, crun and the kubelet quote a command that they cannot run, often twice, and a whole command line with its
// credentials given as one word is a common reason for that. So all from the quotation on is left out.
const QUOTED_COMMAND = /(?:exec: \\*"|executable file [`']|Exec lifecycle hook \(\[).*/s;

export function withoutCommand<Text extends string | undefined>(message: Text): Text {
  return message?.replace(QUOTED_COMMAND, 'its command cannot be run (kubectl describe pod shows it).') as Text;
}
