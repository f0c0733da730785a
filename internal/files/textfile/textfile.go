// Package textfile reads text as people save it.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf16"
)

// ReadFile is [Read] for a file. Its error names the file.
func ReadFile(path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	text, err := Read(f, limit)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// Read returns up to limit bytes as UTF-8 with "\n" line ends and no byte-order
// mark. It takes UTF-16, which PowerShell and Excel write, and CRLF or CR.
func Read(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if len(data) > limit {
		return nil, fmt.Errorf("it is larger than the limit of %g MiB", float64(limit)/(1<<20))
	}
	if order := utf16Order(data); order != nil {
		data = fromUTF16(data, order)
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("it is not text in UTF-8 or UTF-16")
	}
	// Joined files have a mark at the start of each part, and DOS ends a file with ^Z.
	data = bytes.TrimSuffix(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("\x1a"))
	for _, end := range []string{"\r\r\n", "\r\n", "\r", "\n\ufeff"} {
		if bytes.Contains(data, []byte(end)) {
			data = bytes.ReplaceAll(data, []byte(end), []byte("\n"))
		}
	}
	return data, nil
}

func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

func fromUTF16(data []byte, order binary.ByteOrder) []byte {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return []byte(string(utf16.Decode(units)))
}

// Line gives the number of the line that holds the byte at offset.
func Line(text []byte, offset int64) int {
	return 1 + bytes.Count(text[:max(0, min(offset, int64(len(text))))], []byte("\n"))
}
