package grpcserver

import (
	"errors"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// descriptor is expander.proto, for reflection. Generated code would put these
// names in the global registry, and so panic in any program that also links the
// autoscaler's own. A test holds the two texts equal.
const descriptor = `
name: "kubemoor/expander.proto" package: "grpcplugin" syntax: "proto3"
message_type {
  name: "BestOptionsRequest"
  field { name: "options" number: 1 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".grpcplugin.Option" }
  field { name: "nodeMap" number: 2 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".grpcplugin.BestOptionsRequest.NodeMapEntry" }
  field { name: "nodeBytesMap" number: 3 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".grpcplugin.BestOptionsRequest.NodeBytesMapEntry" }
  nested_type { name: "NodeMapEntry" ` + mapEntry + ` }
  nested_type { name: "NodeBytesMapEntry" ` + mapEntry + ` }
}
message_type {
  name: "BestOptionsResponse"
  field { name: "options" number: 1 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".grpcplugin.Option" }
}
message_type {
  name: "Option"
  field { name: "nodeGroupId" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING }
  field { name: "nodeCount" number: 2 label: LABEL_OPTIONAL type: TYPE_INT32 }
  field { name: "debug" number: 3 label: LABEL_OPTIONAL type: TYPE_STRING }
  field { name: "pod" number: 4 label: LABEL_REPEATED type: TYPE_BYTES }
  field { name: "podBytes" number: 5 label: LABEL_REPEATED type: TYPE_BYTES }
}
service {
  name: "Expander"
  method { name: "BestOptions" input_type: ".grpcplugin.BestOptionsRequest" output_type: ".grpcplugin.BestOptionsResponse" }
}`

const mapEntry = `options { map_entry: true }
  field { name: "key" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING }
  field { name: "value" number: 2 label: LABEL_OPTIONAL type: TYPE_BYTES }`

// descriptors finds the service's, and then those of whatever else is registered.
type descriptors struct{ own *protoregistry.Files }

func newDescriptors() (descriptors, error) {
	var file descriptorpb.FileDescriptorProto
	if err := prototext.Unmarshal([]byte(descriptor), &file); err != nil {
		return descriptors{}, err
	}
	own, err := protodesc.NewFiles(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{&file}})
	return descriptors{own}, err
}

func (d descriptors) FindFileByPath(path string) (protoreflect.FileDescriptor, error) {
	if file, err := d.own.FindFileByPath(path); !errors.Is(err, protoregistry.NotFound) {
		return file, err
	}
	return protoregistry.GlobalFiles.FindFileByPath(path)
}

func (d descriptors) FindDescriptorByName(name protoreflect.FullName) (protoreflect.Descriptor, error) {
	if found, err := d.own.FindDescriptorByName(name); !errors.Is(err, protoregistry.NotFound) {
		return found, err
	}
	return protoregistry.GlobalFiles.FindDescriptorByName(name)
}
