// QuickJS has no TextDecoder or TextEncoder of its own.
import "fast-text-encoding";

export function decodeText(bytes: Uint8Array): string {
  return new TextDecoder().decode(bytes);
}

export function encodeText(text: string): Uint8Array {
  return new TextEncoder().encode(text);
}
