/** A piece of a Secret's value: text, random characters, or a key of a Secret in the same plan. */
export type SecretPart = string | { length: number; alphabet: string } | { secret: string; key: string };

const LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/** Letters and digits, which the host makes once and keeps. A letter comes first, so that it is never a number. */
export function password(length: number): SecretPart[] {
  return [
    { length: 1, alphabet: LETTERS },
    { length: length - 1, alphabet: `${LETTERS}0123456789` },
  ];
}
