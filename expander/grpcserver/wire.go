package grpcserver

import (
	"encoding/binary"
	"errors"
	"fmt"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kubemoor/kubemoor/expander"
)

// codec reads requests straight from gRPC's buffers. Health and reflection use the usual one.
type codec struct{}

func (codec) Name() string { return proto.Name }

func (codec) Unmarshal(data mem.BufferSlice, into any) error {
	req, ok := into.(*request)
	if !ok {
		return encoding.GetCodecV2(proto.Name).Unmarshal(data, into)
	}
	chunks := make([][]byte, len(data))
	for i, buffer := range data {
		chunks[i] = buffer.ReadOnlyData()
	}
	req.err = req.read(chunks) // returned, it would reach the client as an internal error
	return nil
}

// reply holds IDs and counts: the autoscaler reads nothing but the IDs.
type reply []expander.Option

func (codec) Marshal(message any) (mem.BufferSlice, error) {
	options, ok := message.(reply)
	if !ok {
		return encoding.GetCodecV2(proto.Name).Marshal(message)
	}
	var out []byte
	for _, option := range options {
		body := protowire.AppendString(protowire.AppendTag(nil, fieldGroupID, protowire.BytesType), option.ID)
		body = protowire.AppendVarint(protowire.AppendTag(body, fieldNodeCount, protowire.VarintType), uint64(option.NodeCount))
		out = protowire.AppendBytes(protowire.AppendTag(out, fieldOptions, protowire.BytesType), body)
	}
	return mem.BufferSlice{mem.SliceBuffer(out)}, nil
}

var errTruncated = errors.New("a field runs past the end of its message")

// wire reads protobuf from chunks without joining them.
type wire struct {
	chunks  [][]byte
	head    []byte
	offset  int
	scratch []byte
}

// field is a varint with its value, or bytes that end at an offset.
type field struct {
	number  protowire.Number
	isBytes bool
	value   uint64
	end     int
}

// next consumes up to n bytes of one chunk. The caller knows that there are more.
func (w *wire) next(n int) []byte {
	for len(w.head) == 0 {
		w.head = w.chunks[0]
		w.chunks = w.chunks[1:]
	}
	part := w.head[:min(n, len(w.head))]
	w.head = w.head[len(part):]
	w.offset += len(part)
	return part
}

func (w *wire) varint(end int) (value uint64, err error) {
	for i := 0; i < binary.MaxVarintLen64 && w.offset < end; i++ {
		b := w.next(1)[0]
		value |= uint64(b&0x7f) << (7 * i)
		if b < 0x80 {
			return value, nil
		}
	}
	return 0, errTruncated
}

// bytes reads up to end. The result is valid until the next call.
func (w *wire) bytes(end int) []byte {
	if w.offset == end {
		return nil
	}
	first := w.next(end - w.offset)
	if w.offset == end {
		return first
	}
	w.scratch = append(w.scratch[:0], first...)
	for w.offset < end {
		w.scratch = append(w.scratch, w.next(end-w.offset)...)
	}
	return w.scratch
}

// fields calls visit for each field up to end, and skips what it leaves unread.
func (w *wire) fields(end int, visit func(field) error) error {
	for w.offset < end {
		tag, err := w.varint(end)
		if err != nil {
			return err
		}
		number, kind := protowire.DecodeTag(tag)
		f := field{number: number, isBytes: kind == protowire.BytesType}
		size := uint64(0)
		switch {
		case number < protowire.MinValidNumber:
			err = errors.New("a field has no valid number")
		case kind == protowire.VarintType:
			f.value, err = w.varint(end)
		case kind == protowire.BytesType:
			size, err = w.varint(end)
		case kind == protowire.Fixed32Type:
			f.number = 0 // no field of ours
			size = 4
		case kind == protowire.Fixed64Type:
			f.number = 0
			size = 8
		default:
			err = fmt.Errorf("field %d has wire type %d", number, kind)
		}
		if err != nil {
			return err
		} else if size > uint64(end-w.offset) {
			return errTruncated
		}
		f.end = w.offset + int(size)
		if err := visit(f); err != nil {
			return err
		}
		for w.offset < f.end {
			w.next(f.end - w.offset)
		}
	}
	return nil
}
