package grpcclient

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kubemoor/kubemoor/expander"
)

// The field numbers of expander.proto.
const (
	requestOptions, requestNodes, requestNodeBytes        = 1, 2, 3
	optionID, optionNodeCount, optionPods, optionPodBytes = 1, 2, 4, 5
	entryKey, entryValue                                  = 1, 2
	replyOptions                                          = 1
)

// fields gives the numbers under which the format sends one thing.
func (f Format) fields(older, newer protowire.Number) []protowire.Number {
	switch f {
	case OldFormat:
		return []protowire.Number{older}
	case NewFormat:
		return []protowire.Number{newer}
	}
	return []protowire.Number{older, newer}
}

func appendField(message []byte, number protowire.Number, value []byte) []byte {
	message = protowire.AppendTag(message, number, protowire.BytesType)
	return protowire.AppendBytes(message, value)
}

func encodeRequest(options []expander.Option, format Format) ([]byte, error) {
	var request []byte
	for _, option := range options {
		body, err := encodeOption(option, format)
		if err != nil {
			return nil, fmt.Errorf("option %q: %w", option.ID, err)
		}
		request = appendField(request, requestOptions, body)
		if option.Node == nil {
			continue
		}
		node, err := option.Node.Marshal()
		if err != nil {
			return nil, fmt.Errorf("option %q: %w", option.ID, err)
		}
		entry := appendField(nil, entryKey, []byte(option.ID))
		entry = appendField(entry, entryValue, node)
		for _, number := range format.fields(requestNodes, requestNodeBytes) {
			request = appendField(request, number, entry)
		}
	}
	return request, nil
}

func encodeOption(option expander.Option, format Format) ([]byte, error) {
	body := appendField(nil, optionID, []byte(option.ID))
	body = protowire.AppendTag(body, optionNodeCount, protowire.VarintType)
	body = protowire.AppendVarint(body, uint64(option.NodeCount))
	for _, lazy := range option.Pods {
		pod, err := lazy.Get()
		if err != nil {
			return nil, err
		}
		data, err := pod.Marshal()
		if err != nil {
			return nil, err
		}
		for _, number := range format.fields(optionPods, optionPodBytes) {
			body = appendField(body, number, data)
		}
	}
	return body, nil
}

// decodeReply gives the node groups that were chosen.
func decodeReply(reply []byte) (map[string]bool, error) {
	options, err := valuesOf(reply, replyOptions)
	if err != nil {
		return nil, err
	}
	chosen := map[string]bool{}
	for _, option := range options {
		ids, err := valuesOf(option, optionID)
		if err != nil {
			return nil, err
		}
		id := "" // which protobuf leaves out
		if len(ids) > 0 {
			id = string(ids[len(ids)-1])
		}
		chosen[id] = true
	}
	return chosen, nil
}

// valuesOf gives a message's length-delimited fields of one number.
func valuesOf(message []byte, want protowire.Number) ([][]byte, error) {
	var values [][]byte
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, protowire.ParseError(size)
		}
		if number == want && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tagSize:])
			values = append(values, value)
		}
		message = message[size:]
	}
	return values, nil
}

// encoded is a gRPC codec for messages that are already bytes. Generated code would
// register the autoscaler's message names, and clash in a program that links it.
type encoded struct{}

func (encoded) Name() string { return "proto" }

func (encoded) Marshal(message any) ([]byte, error) { return *message.(*[]byte), nil }

func (encoded) Unmarshal(data []byte, message any) error {
	*message.(*[]byte) = data
	return nil
}
