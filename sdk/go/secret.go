package konsort

// A SecretPart is a piece of a Secret's value: text, random characters, or a key of a Secret in the same plan.
type SecretPart struct {
	Text     string
	Length   uint32
	Alphabet string
	Secret   string
	Key      string
}

// SecretValues are the keys of a Secret that the host fills in.
type SecretValues map[string][]SecretPart

const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

// Text is literal text.
func Text(text string) SecretPart {
	return SecretPart{Text: text}
}

// Random is characters that the host draws once, and keeps.
func Random(length uint32, alphabet string) SecretPart {
	return SecretPart{Length: length, Alphabet: alphabet}
}

// SecretKey is the value of a key of a Secret in the same plan.
func SecretKey(secret, key string) SecretPart {
	return SecretPart{Secret: secret, Key: key}
}

// Password is letters and digits. A letter comes first, so that it is never a number.
func Password(length uint32) []SecretPart {
	return []SecretPart{Random(1, letters), Random(length-1, letters+"0123456789")}
}
