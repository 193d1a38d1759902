/** Puts someone else's text between tags that it cannot close. */
export function enclose(tag: string, text: string): string {
  return `<${tag}>${text.replaceAll("&", "&amp;").replaceAll("<", "&lt;")}</${tag}>`;
}
