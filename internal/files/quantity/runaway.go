package quantity

import (
	"bytes"
	"errors"
)

// ErrRunaway is a quantity that [Runaway] describes.
var ErrRunaway = errors.New("a quantity has an exponent above 999, or over 1,000 digits")

// Runaway reports whether parsing the text as a quantity, or adding it to one, could
// take hours. A hash such as 123e4567 looks the same, so a decoder must find out
// whether it stands where a quantity belongs: it spoils a copy, and decodes that first.
func Runaway(text []byte) bool {
	if len(text) < 5 {
		return false
	}
	// Most text starts with a letter, and of those only an e can start a number.
	if text[0] > '9' && text[0] < 0x80 && text[0]|0x20 != 'e' {
		return false
	}
	const digits, signs = "0123456789.", "+-"
	number := bytes.TrimLeft(bytes.TrimSpace(text[:min(len(text), 2000)]), signs)
	rest := bytes.TrimLeft(number, digits)
	endsUnseen := len(text) > 2000 && len(rest) == 0
	if len(number)-len(rest) > 1000 || endsUnseen {
		return true
	}
	if len(rest) == 0 || rest[0]|0x20 != 'e' {
		return false
	}
	exponent := bytes.TrimLeft(rest[1:], signs)
	return len(exponent) > 3 && len(bytes.TrimLeft(exponent, digits)) == 0
}
