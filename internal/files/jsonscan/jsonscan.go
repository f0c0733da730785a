// Package jsonscan walks JSON in one pass, checking all of it and decoding only
// what the caller asks for. It accepts exactly what encoding/json accepts.
//
// It exists for speed: see "The node scanner" in docs/performance.md.
package jsonscan

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/bits"
	"unicode/utf8"
)

// maxDepth is encoding/json's own limit.
const maxDepth = 10_000

// Scanner is a position in a document. The first error stops it: later calls do
// nothing, and Finish returns that error.
type Scanner struct {
	data    []byte
	pos     int
	depth   int
	objects int
	err     error
	// onScalar, if set, is told of each string or number that is skipped as a value.
	onScalar func(start, end int)
}

// New starts at the beginning of data.
func New(data []byte) *Scanner { return &Scanner{data: data} }

// Accept consumes the value if it comes next, without checking it: it must be a
// valid string, object, array or null. An empty one is never next.
func (s *Scanner) Accept(value []byte) bool {
	if len(value) == 0 || s.Peek() != value[0] || !bytes.HasPrefix(s.data[s.pos:], value) {
		return false
	}
	s.pos += len(value)
	return true
}

// Fail stops the scanner with err, unless it has already stopped.
func (s *Scanner) Fail(err error) {
	if s.err == nil {
		s.err = err
	}
	s.pos = len(s.data)
}

func (s *Scanner) expected(what string) {
	if s.err == nil {
		s.Fail(fmt.Errorf("malformed JSON at byte %d: expected %s", s.pos, what))
	}
}

// Finish checks that nothing follows the value, and returns the first error.
func (s *Scanner) Finish() error {
	s.Peek()
	if s.pos < len(s.data) {
		s.expected("the end of the document")
	}
	return s.err
}

// Err returns the first error so far.
func (s *Scanner) Err() error { return s.err }

// Objects counts the objects passed so far.
func (s *Scanner) Objects() int { return s.objects }

// Peek passes white space and returns the next byte, or 0 at the end.
func (s *Scanner) Peek() byte {
	for ; s.pos < len(s.data); s.pos++ {
		c := s.data[s.pos]
		isSpace := c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r')
		if !isSpace {
			return c
		}
	}
	return 0
}

// Span returns the bytes of the value that read consumes.
func (s *Scanner) Span(read func()) []byte {
	s.Peek()
	start := s.pos
	read()
	return s.data[start:s.pos]
}

// Null consumes a null, if that is next.
func (s *Scanner) Null() bool {
	if s.Peek() != 'n' {
		return false
	}
	s.literal("null")
	return true
}

// Object calls member with each key of an object; member must consume the value.
func (s *Scanner) Object(member func(key []byte)) {
	for more := s.open('{', '}'); more; more = s.next('}') {
		key := s.Text()
		s.colon()
		if s.err == nil {
			member(key)
		}
	}
}

// Array calls element for each element of an array; element must consume it.
func (s *Scanner) Array(element func()) {
	for more := s.open('[', ']'); more; more = s.next(']') {
		element()
	}
}

// Text consumes a string and returns its value, which may alias the document.
func (s *Scanner) Text() []byte {
	s.Peek()
	start := s.pos
	escaped := s.skipString()
	if s.err != nil {
		return nil
	}
	if text := s.data[start+1 : s.pos-1]; !escaped && utf8.Valid(text) {
		return text
	}
	var text string
	if err := json.Unmarshal(s.data[start:s.pos], &text); err != nil {
		s.Fail(err)
	}
	return []byte(text)
}

// TextOrNull is [Scanner.Text], with nil for null.
func (s *Scanner) TextOrNull() []byte {
	if s.Null() {
		return nil
	}
	return s.Text()
}

// Member calls read at each member of an object that has the name, and skips the
// rest. It reports whether there was an object, and not null.
func (s *Scanner) Member(name string, read func()) bool {
	if s.Null() {
		return false
	}
	s.Object(func(key []byte) {
		if Is(key, name) {
			read()
		} else {
			s.Skip()
		}
	})
	return true
}

// Is matches a key as encoding/json does, in any letter case.
func Is(key []byte, name string) bool { return bytes.EqualFold(key, []byte(name)) }

// Skip consumes and checks one value.
func (s *Scanner) Skip() {
	first := s.Peek()
	start := s.pos
	switch first {
	case '"':
		s.skipString()
		s.passed(start)
	case '{':
		for more := s.open('{', '}'); more; more = s.next('}') {
			s.Peek()
			s.skipString()
			s.colon()
			s.Skip()
		}
	case '[':
		for more := s.open('[', ']'); more; more = s.next(']') {
			s.Skip()
		}
	case 't':
		s.literal("true")
	case 'f':
		s.literal("false")
	case 'n':
		s.literal("null")
	default:
		s.number()
		s.passed(start)
	}
}

func (s *Scanner) passed(start int) {
	if s.onScalar != nil && s.err == nil {
		s.onScalar(start, s.pos)
	}
}

// open enters an object or array, and reports whether anything is in it.
func (s *Scanner) open(begin, end byte) bool {
	if s.Peek() != begin {
		s.expected(string(begin))
		return false
	}
	s.pos++
	if begin == '{' {
		s.objects++
	}
	if s.depth >= maxDepth {
		s.Fail(fmt.Errorf("the JSON is nested more than %d deep", maxDepth))
		return false
	}
	if s.Peek() == end {
		s.pos++
		return false
	}
	s.depth++
	return true
}

// next moves to the following member or element, and reports whether there is one.
func (s *Scanner) next(end byte) bool {
	switch s.Peek() {
	case ',':
		s.pos++
		return true
	case end:
		s.pos++
		s.depth--
	default:
		s.expected("a comma or " + string(end))
	}
	return false
}

func (s *Scanner) colon() {
	if s.Peek() != ':' {
		s.expected("a colon")
		return
	}
	s.pos++
}

func (s *Scanner) literal(word string) {
	if end := s.pos + len(word); end > len(s.data) || string(s.data[s.pos:end]) != word {
		s.expected(word)
		return
	}
	s.pos += len(word)
}

// skipString consumes the string at the position, and reports whether it holds an escape.
func (s *Scanner) skipString() (escaped bool) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	data := s.data
	i := s.pos
	if i >= len(data) || data[i] != '"' {
		s.expected("a string")
		return false
	}
	i++
	for i < len(data) {
		// Eight bytes at a time, up to the first quote, backslash or control character.
		if i+8 <= len(data) {
			w := binary.LittleEndian.Uint64(data[i:])
			special := (((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones) | (w - ones*' ')) &^ w & highs
			if special == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(special) / 8
		}
		c := data[i]
		switch {
		case c == '"':
			s.pos = i + 1
			return escaped
		case c == '\\' && escapeLength(data[i:]) > 0:
			escaped = true
			i += escapeLength(data[i:])
		case c == '\\' || c < ' ':
			s.pos = i
			s.expected("a character that is valid in a string")
			return false
		default:
			i++
		}
	}
	s.pos = len(data)
	s.expected("a closing quote")
	return false
}

// escapeLength measures the escape that starts b, and is 0 for an invalid one.
func escapeLength(b []byte) int {
	if len(b) < 2 {
		return 0
	}
	switch b[1] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return 2
	case 'u':
		if len(b) >= 6 && isHex(b[2]) && isHex(b[3]) && isHex(b[4]) && isHex(b[5]) {
			return 6
		}
	}
	return 0
}

func isHex(c byte) bool {
	isDigit := '0' <= c && c <= '9'
	lower := c | 0x20
	isLetter := 'a' <= lower && lower <= 'f'
	return isDigit || isLetter
}

func (s *Scanner) number() {
	s.accept('-', '-')
	ok := s.accept('0', '0') || s.digits()
	if ok && s.accept('.', '.') {
		ok = s.digits()
	}
	if ok && s.accept('e', 'E') {
		s.accept('+', '-')
		ok = s.digits()
	}
	if !ok {
		s.expected("a value")
	}
}

func (s *Scanner) accept(a, b byte) bool {
	if s.pos < len(s.data) && (s.data[s.pos] == a || s.data[s.pos] == b) {
		s.pos++
		return true
	}
	return false
}

func (s *Scanner) digits() bool {
	start := s.pos
	for s.pos < len(s.data) && '0' <= s.data[s.pos] && s.data[s.pos] <= '9' {
		s.pos++
	}
	return s.pos > start
}
